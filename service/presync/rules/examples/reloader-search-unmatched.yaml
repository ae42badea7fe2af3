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
   kind: Deployment
   metadata:
     name: web
  +  annotations: {reloader.stakater.com/search: "true"}
severity: warn
headline: >-
  Deployment prod/web: reloader.stakater.com/search never fires: nothing that this workload uses has
  reloader.stakater.com/match
good: |2
   kind: Deployment
   metadata:
     name: web
  +  annotations: {reloader.stakater.com/search: "true"}
  @@
   kind: ConfigMap
   metadata:
     name: settings
  +  annotations: {reloader.stakater.com/match: "true"}
