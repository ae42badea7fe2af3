live: |
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec: {containers: [{name: web, image: "web:1"}]}
  ---
  apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: web}
  spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
bad: |
  +---
  +apiVersion: policy/v1
  +kind: PodDisruptionBudget
  +metadata: {name: web-half}
  +spec: {maxUnavailable: 50%, selector: {matchLabels: {app: web}}}
severity: block
headline: >-
  PodDisruptionBudget prod/web-half: it covers the Pods of Deployment web, and so does web
good: |
  -spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
  +spec: {maxUnavailable: 50%, selector: {matchLabels: {app: web}}}
