about: >-
  The sync hands the count to an autoscaler. An apply removes a field that it had set, and the default is 1.
  The good sync keeps the field, for a later one to drop as the finding says.
live: |
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: web
  spec:
    replicas: 6
    selector: {matchLabels: {app: web}}
    template:
      metadata:
        labels: {app: web}
      spec:
        containers:
        - name: web
          image: web:1
bad: |2
  -  replicas: 6
  @@
  +---
  +apiVersion: autoscaling/v2
  +kind: HorizontalPodAutoscaler
  +metadata: {name: web}
  +spec:
  +  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  +  minReplicas: 6
  +  maxReplicas: 20
severity: warn
headline: >-
  Deployment prod/web: the sync removes `replicas`, which resets the count from 6 to 1, while
  HorizontalPodAutoscaler web scales it
good: |
  +---
  +apiVersion: autoscaling/v2
  +kind: HorizontalPodAutoscaler
  +metadata: {name: web}
  +spec:
  +  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  +  minReplicas: 6
  +  maxReplicas: 20
