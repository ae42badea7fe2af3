options: {prune: true}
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
  -  name: settings
  +  name: web-settings
severity: block
headline: >-
  Deployment prod/web: its next Pods need ConfigMap settings, which this sync removes
good: |
  -        envFrom: [{configMapRef: {name: settings}}]
  +        envFrom: [{configMapRef: {name: web-settings}}]
  @@
   kind: ConfigMap
   metadata:
  -  name: settings
  +  name: web-settings
