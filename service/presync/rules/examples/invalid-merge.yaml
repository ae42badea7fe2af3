about: >-
  The server gave the live Deployment a default `rollingUpdate`, which no manager owns.
options: {apply_mode: server}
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
bad: |2
   spec:
  +  strategy: {type: Recreate}
severity: block
headline: >-
  Deployment prod/web: the manifest is valid, but not once merged into the live object: it may not be set when
  the type is Recreate
good: |2
   spec:
  +  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 100%}}
