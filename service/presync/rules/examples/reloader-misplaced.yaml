about: >-
  Reloader runs.
installed: [reloader]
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
bad: |2
   kind: ConfigMap
   metadata:
     name: settings
  +  annotations: {reloader.stakater.com/auto: "true"}
severity: warn
headline: >-
  ConfigMap prod/settings: reloader.stakater.com/auto does nothing on this ConfigMap
good: |2
   kind: Deployment
   metadata:
     name: web
  +  annotations: {reloader.stakater.com/auto: "true"}
