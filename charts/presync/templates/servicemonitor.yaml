{{- $monitor := .Values.serviceMonitor }}
{{- if $monitor.enabled }}
{{- if and (dig "service" "tokens" list (.Values.config | default dict)) (not $monitor.tokenKey) }}
{{- fail "with config.service.tokens, the series that name apps need a token: set serviceMonitor.tokenKey" }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "presync.metadata" (dict "root" . "labels" $monitor.labels) | nindent 2 }}
spec:
  # Gives job="presync", which the alerts and the dashboard select, whatever the release is called.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "presync.selectorLabels" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ quote $monitor.interval }}
      {{- with $monitor.tokenKey }}
      authorization:
        credentials:
          name: {{ include "presync.secretName" $ | quote }}
          key: {{ quote . }}
      {{- end }}
{{- end }}
