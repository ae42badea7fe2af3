live: |
  # file: chart/values.yaml
  config: {mode: fast}
  # file: chart/templates/settings.yaml
  apiVersion: v1
  kind: ConfigMap
  metadata: {name: settings}
  data: {{ toJson .Values.config }}
bad: |
  +# file: chart/templates/worker.yaml
  +apiVersion: v1
  +kind: ConfigMap
  +metadata: {name: worker}
  +data: {{ set .Values.config "mode" "slow" | toJson }}
severity: warn
headline: >-
  ConfigMap prod/settings: the output of templates/settings.yaml depends on another file's write to .Values
good: |
  +# file: chart/templates/worker.yaml
  +apiVersion: v1
  +kind: ConfigMap
  +metadata: {name: worker}
  +data: {{ set (deepCopy .Values.config) "mode" "slow" | toJson }}
