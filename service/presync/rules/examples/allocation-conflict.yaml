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
  apiVersion: v1
  kind: Service
  metadata: {name: blog}
  spec: {type: NodePort, selector: {app: blog}, ports: [{port: 80, nodePort: 30080}]}
bad: |
  +---
  +apiVersion: v1
  +kind: Service
  +metadata: {name: web}
  +spec: {type: NodePort, selector: {app: web}, ports: [{port: 80, nodePort: 30080}]}
severity: block
headline: >-
  Service prod/web: the API server will refuse it: Service prod/blog has node port 30080
good: |
  +---
  +apiVersion: v1
  +kind: Service
  +metadata: {name: web}
  +spec: {type: NodePort, selector: {app: web}, ports: [{port: 80}]}
