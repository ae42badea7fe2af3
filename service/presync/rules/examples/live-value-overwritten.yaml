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
cluster: |
  apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: {name: web}
  spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: 6, maxReplicas: 20}
bad: |2
   spec:
  +  replicas: 2
  @@
  -        image: web:1
  +        image: web:2
severity: warn
headline: >-
  Deployment prod/web: the sync resets `replicas` from 6 to 2, while HorizontalPodAutoscaler web scales it
good: |
  -        image: web:1
  +        image: web:2
