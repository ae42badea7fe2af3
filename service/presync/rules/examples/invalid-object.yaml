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
           image: web:1
  +        env: [{name: PORT, value: 8080}]
severity: block
headline: >-
  Deployment prod/web: the API server will refuse this object: it must be a string, and is a number
good: |2
           image: web:1
  +        env: [{name: PORT, value: "8080"}]
