live: |
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: web
  spec:
    selector: {matchLabels: {app: web}}
    template:
      metadata:
        labels: {app: web}
      spec:
        containers:
        - name: web
          image: web:1
          envFrom: [{configMapRef: {name: settings}}]
  ---
  apiVersion: v1
  kind: ConfigMap
  metadata:
    name: settings
  data: {MODE: fast}
bad: |
  -data: {MODE: fast}
  +data: {MODE: slow}
severity: warn
headline: >-
  Deployment prod/web: this sync changes ConfigMap settings and nothing restarts this workload, so its Pods
  keep the old values
good: |2
         labels: {app: web}
  +      annotations: {checksum/settings: 5e0c1a}
  @@
  -data: {MODE: fast}
  +data: {MODE: slow}
