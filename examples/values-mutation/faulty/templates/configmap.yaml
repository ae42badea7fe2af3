{{- if .Values.garbageCollection.enabled }}
{{- $_ := set .Values.configData.storage.cache "blobdescriptor" "disabled" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  config.yml: |
    {{- toYaml .Values.configData | nindent 4 }}
