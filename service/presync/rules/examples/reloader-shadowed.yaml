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
  +  annotations: {reloader.stakater.com/auto: "false"}
  @@
         labels: {app: web}
  +      annotations: {configmap.reloader.stakater.com/reload: settings}
severity: warn
headline: >-
  Deployment prod/web: configmap.reloader.stakater.com/reload on the Pod template is not read for a ConfigMap,
  because the workload has Reloader annotations of its own
good: |2
   kind: Deployment
   metadata:
     name: web
  +  annotations: {configmap.reloader.stakater.com/reload: settings}
