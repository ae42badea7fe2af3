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
  kind: Namespace
  metadata: {name: prod, labels: {pod-security.kubernetes.io/enforce: baseline}}
bad: |2
           image: web:1
  +        securityContext: {privileged: true}
severity: block
headline: >-
  Deployment prod/web: Pod Security will refuse its new Pods: the namespace enforces the level baseline, and
  container web is privileged
good: |2
           image: web:1
  +        securityContext: {capabilities: {add: [NET_BIND_SERVICE]}}
