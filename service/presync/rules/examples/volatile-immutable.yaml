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
  +---
  +apiVersion: apps/v1
  +kind: Deployment
  +metadata: {name: api}
  +spec:
  +  selector: {matchLabels: {app: api, helm.sh/chart: shop-1.2.0}}
  +  template:
  +    metadata: {labels: {app: api, helm.sh/chart: shop-1.2.0}}
  +    spec: {containers: [{name: api, image: "api:1"}]}
severity: warn
headline: >-
  Deployment prod/api: helm.sh/chart in its selector changes with each release, so the next upgrade will be
  refused
good: |
  +---
  +apiVersion: apps/v1
  +kind: Deployment
  +metadata: {name: api}
  +spec:
  +  selector: {matchLabels: {app: api}}
  +  template:
  +    metadata: {labels: {app: api, helm.sh/chart: shop-1.2.0}}
  +    spec: {containers: [{name: api, image: "api:1"}]}
