live: |
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: worker}
  spec:
    selector: {matchLabels: {app: shop, component: worker}}
    template:
      metadata: {labels: {app: shop, component: worker}}
      spec: {containers: [{name: worker, image: "worker:1"}]}
bad: |
  +---
  +apiVersion: apps/v1
  +kind: Deployment
  +metadata: {name: web}
  +spec:
  +  selector: {matchLabels: {app: shop}}
  +  template:
  +    metadata: {labels: {app: shop}}
  +    spec: {containers: [{name: web, image: "web:1"}]}
severity: block
headline: >-
  Deployment prod/web: its selector (app=shop) also matches the Pods of Deployment worker
good: |
  +---
  +apiVersion: apps/v1
  +kind: Deployment
  +metadata: {name: web}
  +spec:
  +  selector: {matchLabels: {app: shop, component: web}}
  +  template:
  +    metadata: {labels: {app: shop, component: web}}
  +    spec: {containers: [{name: web, image: "web:1"}]}
