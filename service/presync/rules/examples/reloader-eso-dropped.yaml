about: >-
  Reloader and the External Secrets Operator run.
installed: [reloader, external-secrets]
live: |
  apiVersion: external-secrets.io/v1
  kind: ExternalSecret
  metadata: {name: login, annotations: {reloader.stakater.com/match: "true"}}
  spec:
    secretStoreRef: {name: vault}
    dataFrom: [{extract: {key: login}}]
bad: |
  +  target:
  +    template:
  +      type: kubernetes.io/basic-auth
severity: warn
headline: >-
  ExternalSecret prod/login: Secret prod/login will not have reloader.stakater.com/match: with a template, it
  inherits no annotations
good: |
  +  target:
  +    template:
  +      type: kubernetes.io/basic-auth
  +      metadata: {annotations: {reloader.stakater.com/match: "true"}}
