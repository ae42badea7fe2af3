about: The cluster runs Flux, and has a Kustomization named `database`.
installed: [flux]
cluster: |
  apiVersion: kustomize.toolkit.fluxcd.io/v1
  kind: Kustomization
  metadata:
    name: database
  spec:
    path: ./database
    sourceRef: {kind: GitRepository, name: fleet}
live: |
  apiVersion: kustomize.toolkit.fluxcd.io/v1
  kind: Kustomization
  metadata:
    name: web
  spec:
    path: ./web
    sourceRef: {kind: GitRepository, name: fleet}
bad: |2
     path: ./web
  +  dependsOn: [{name: databse}]
severity: block
headline: >-
  Kustomization prod/web: Flux will wait for ever for Kustomization prod/databse, which is neither in the
  cluster nor in this sync
good: |2
     path: ./web
  +  dependsOn: [{name: database}]
