apiVersion: v1
kind: ConfigMap
metadata:
  name: billing
data:
  LOG_LEVEL: {{ .Values.logLevel | quote }}
