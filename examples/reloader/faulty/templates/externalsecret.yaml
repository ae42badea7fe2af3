apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: billing-database
spec:
  secretStoreRef:
    kind: ClusterSecretStore
    name: vault
  target:
    template:
      metadata:
        annotations:
          {{- include "billing.reloader" . | nindent 10 }}
  data:
    - secretKey: DATABASE_PASSWORD
      remoteRef:
        key: billing/database
