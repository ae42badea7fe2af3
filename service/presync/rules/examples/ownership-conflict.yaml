options: {apply_mode: helm}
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
  kind: ConfigMap
  metadata: {name: settings}
bad: |
  +---
  +apiVersion: v1
  +kind: ConfigMap
  +metadata: {name: settings}
severity: block
headline: >-
  ConfigMap prod/settings: the sync will be refused: it exists without Helm's ownership metadata, and Helm
  will not import it into shop
good: |
  +---
  +apiVersion: v1
  +kind: ConfigMap
  +metadata: {name: shop-settings}
