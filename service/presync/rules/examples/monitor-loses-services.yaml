about: >-
  Argo CD tracks by label, and the Helm release is named `store`.
installed: [prometheus-operator]
argocd_tracking: label
live: |
  apiVersion: v1
  kind: Service
  metadata: {name: web, labels: {app: web, app.kubernetes.io/instance: store}}
  spec: {selector: {app: web}, ports: [{name: http, port: 80}]}
bad: |
  +---
  +apiVersion: monitoring.coreos.com/v1
  +kind: ServiceMonitor
  +metadata: {name: web}
  +spec: {selector: {matchLabels: {app.kubernetes.io/instance: store}}, endpoints: [{port: http}]}
severity: warn
headline: >-
  ServiceMonitor prod/web: it selects nothing once the sync overwrites app.kubernetes.io/instance on Service
  web
good: |
  +---
  +apiVersion: monitoring.coreos.com/v1
  +kind: ServiceMonitor
  +metadata: {name: web}
  +spec: {selector: {matchLabels: {app: web}}, endpoints: [{port: http}]}
