cluster: |
  apiVersion: v1
  kind: Node
  metadata:
    name: worker
  status:
    allocatable: {cpu: 2, memory: 4Gi, pods: 110}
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
          resources: {requests: {cpu: 1500m}}
bad: |
  -        image: web:1
  +        image: web:2
severity: warn
headline: >-
  Deployment prod/web: its rollout will stall, since no new Pod fits until an old one stops: each requests
  1500m of cpu, and node worker has less free
good: |2
   spec:
  +  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  @@
  -        image: web:1
  +        image: web:2
