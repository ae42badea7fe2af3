live: |
  # file: prod.yaml
  auditHost: db.example.com
  # file: chart/values.yaml
  auditHost: localhost
  # file: chart/templates/settings.yaml
  apiVersion: v1
  kind: ConfigMap
  metadata: {name: settings}
  data:
    host: {{ .Values.auditHost }}
bad: |
  -auditHost: localhost
  +audit: {host: localhost}
  @@
  -  host: {{ .Values.auditHost }}
  +  host: {{ .Values.audit.host }}
severity: warn
headline: >-
  ConfigMap prod/settings: the new chart no longer reads .Values.auditHost, so this object loses it
good: |
  -auditHost: db.example.com
  +audit: {host: audit.example.com}
  @@
  -auditHost: localhost
  +audit: {host: localhost}
  @@
  -  host: {{ .Values.auditHost }}
  +  host: {{ .Values.audit.host }}
