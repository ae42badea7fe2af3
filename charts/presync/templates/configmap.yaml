apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "presync.metadata" (dict "root" .) | nindent 2 }}
data:
  presync.yaml: |
    {{- include "presync.config" . | nindent 4 }}
  {{- with .Values.argocd.ca }}
  argocd-ca.pem: |
    {{- trim . | nindent 4 }}
  {{- end }}
  {{- with .Values.argocd.pinnedCertificate }}
  argocd-pinned.pem: |
    {{- trim . | nindent 4 }}
  {{- end }}
