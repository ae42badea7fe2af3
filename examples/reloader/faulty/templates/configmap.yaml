apiVersion: v1
kind: ConfigMap
metadata:
  name: billing
  annotations:
    {{- include "billing.reloader" . | nindent 4 }}
data:
  LOG_LEVEL: {{ .Values.logLevel | quote }}
