{{- $dashboard := .Values.dashboard }}
{{- if $dashboard.enabled }}
{{- $name := printf "%s-dashboard" (include "presync.fullname" .) }}
{{- $labels := $dashboard.labels | default (dict "grafana_dashboard" "1") -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "presync.metadata" (dict "root" . "name" $name "labels" $labels "annotations" $dashboard.annotations) | nindent 2 }}
data:
  presync.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
