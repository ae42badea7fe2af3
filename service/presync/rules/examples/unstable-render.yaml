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
  +data: {clusterId: {{ uuidv4 | quote }}}
severity: warn
headline: >-
  ConfigMap prod/settings: two renders of the same source differ in data[clusterId]
good: |
  -data: {{ toJson .Values.config }}
  +data: {clusterId: {{ .Release.Name | sha1sum | quote }}}
