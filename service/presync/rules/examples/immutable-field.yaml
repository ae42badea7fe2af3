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
bad: |
  -  selector: {matchLabels: {app: web}}
  +  selector: {matchLabels: {app: web, tier: front}}
  @@
  -      labels: {app: web}
  +      labels: {app: web, tier: front}
severity: block
headline: >-
  Deployment prod/web: the API server will refuse this update: spec.selector is immutable
good: |
  -      labels: {app: web}
  +      labels: {app: web, tier: front}
