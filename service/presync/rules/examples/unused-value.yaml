about: >-
  `prod.yaml` is given to the chart with `-f`.
live: |
  # file: prod.yaml
  dbHost: db.example.com
  # file: chart/values.yaml
  dbHost: localhost
  # file: chart/templates/settings.yaml
  apiVersion: v1
  kind: ConfigMap
  metadata: {name: settings}
  data: {host: {{ .Values.dbHost }}}
bad: |2
   # file: chart/values.yaml
  -dbHost: localhost
  +db: {host: localhost}
  @@
  -data: {host: {{ .Values.dbHost }}}
  +data: {host: {{ .Values.db.host }}}
severity: warn
headline: >-
  ConfigMap prod/settings: the new chart no longer reads .Values.dbHost, so this object loses it
good: |2
   # file: prod.yaml
  -dbHost: db.example.com
  +db: {host: db.example.com}
   # file: chart/values.yaml
  -dbHost: localhost
  +db: {host: localhost}
  @@
  -data: {host: {{ .Values.dbHost }}}
  +data: {host: {{ .Values.db.host }}}
