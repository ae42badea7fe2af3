live: |
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    selector: {matchLabels: {app: shop, tier: front}}
    template:
      metadata: {labels: {app: shop, tier: front}}
      spec: {containers: [{name: web, image: "web:1"}]}
cluster: |
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: blog, annotations: {argocd.argoproj.io/tracking-id: "blog:apps/Deployment:prod/blog"}}
  spec:
    selector: {matchLabels: {app: blog, tier: front}}
    template:
      metadata: {labels: {app: blog, tier: front}}
      spec: {containers: [{name: blog, image: "blog:1"}]}
bad: |
  +---
  +apiVersion: v1
  +kind: Service
  +metadata: {name: web}
  +spec: {selector: {tier: front}, ports: [{port: 80}]}
severity: block
headline: >-
  Service prod/web: besides Deployment web, it sends traffic to Deployment blog (Argo CD app blog)
good: |
  +---
  +apiVersion: v1
  +kind: Service
  +metadata: {name: web}
  +spec: {selector: {app: shop, tier: front}, ports: [{port: 80}]}
