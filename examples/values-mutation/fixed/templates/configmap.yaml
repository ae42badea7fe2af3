{{- $config := deepCopy .Values.configData }}
{{- if .Values.garbageCollection.enabled }}
{{- $_ := set $config.storage.cache "blobdescriptor" "disabled" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  config.yml: |
    {{- toYaml $config | nindent 4 }}
