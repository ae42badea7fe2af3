live: |
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web, tier: front}}
      spec: {containers: [{name: web, image: "web:1"}]}
  ---
  apiVersion: v1
  kind: Service
  metadata: {name: web}
  spec: {selector: {app: web, tier: front}, ports: [{port: 80}]}
bad: |
  -    metadata: {labels: {app: web, tier: front}}
  +    metadata: {labels: {app: web}}
severity: block
headline: >-
  Service prod/web: it will not select Deployment web, and is left with no Pods
good: |
  -    metadata: {labels: {app: web, tier: front}}
  +    metadata: {labels: {app: web}}
  @@
  -spec: {selector: {app: web, tier: front}, ports: [{port: 80}]}
  +spec: {selector: {app: web}, ports: [{port: 80}]}
