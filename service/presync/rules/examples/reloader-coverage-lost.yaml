about: >-
  Reloader runs.
installed: [reloader]
live: |
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: web
    annotations: {reloader.stakater.com/auto: "true"}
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
  -  annotations: {reloader.stakater.com/auto: "true"}
  +  annotations: {secret.reloader.stakater.com/auto: "true"}
severity: warn
headline: >-
  Deployment prod/web: Reloader will no longer restart this workload when ConfigMap settings changes
good: |
  -  annotations: {reloader.stakater.com/auto: "true"}
  +  annotations: {configmap.reloader.stakater.com/auto: "true"}
