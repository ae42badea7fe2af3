{{- define "billing.reloader" -}}
{{- if .Values.reloader.enabled -}}
{{- .Values.reloader.annotations | default (dict "reloader.stakater.com/auto" "true") | toYaml -}}
{{- end -}}
{{- end -}}
