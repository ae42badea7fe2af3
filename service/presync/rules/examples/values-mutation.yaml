live: |
  # file: chart/values.yaml
  config: {mode: fast}
  # file: chart/templates/settings.yaml
  apiVersion: v1
  kind: ConfigMap
  metadata: {name: settings}
  data: {{ toJson .Values.config }}
bad: |
  -data: {{ toJson .Values.config }}
  +data: {{ set .Values.config "debug" "on" | toJson }}
severity: warn
headline: >-
  ConfigMap prod/settings: `set` at templates/settings.yaml:4 writes to .Values.config.debug, which all
  templates share
good: |
  -data: {{ toJson .Values.config }}
  +data: {{ set (deepCopy .Values.config) "debug" "on" | toJson }}
