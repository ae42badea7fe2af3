apiVersion: apps/v1
kind: Deployment
metadata:
  name: billing
  annotations:
    {{- include "billing.reloader" . | nindent 4 }}
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: billing
  template:
    metadata:
      labels:
        app.kubernetes.io/name: billing
    spec:
      containers:
        - name: billing
          image: billing:1.0.0
          envFrom:
            - configMapRef:
                name: billing
            - secretRef:
                name: billing-database
