about: >-
  No Reloader runs.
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
   kind: Deployment
   metadata:
     name: web
  +  annotations: {reloader.stakater.com/auto: "true"}
severity: warn
headline: >-
  Deployment prod/web: reloader.stakater.com/auto does nothing: no Reloader runs in the cluster
good: |2
         labels: {app: web}
  +      annotations: {checksum/settings: 5e0c1a}
