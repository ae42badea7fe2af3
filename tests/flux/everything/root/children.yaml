apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: generated
  namespace: everything
  annotations:
    kustomize.toolkit.fluxcd.io/substitute: disabled
spec:
  interval: 1h
  retryInterval: 2s
  path: ../generated
  prune: true
  sourceRef: {kind: GitRepository, name: shop}
  targetNamespace: everything-apps
  commonMetadata:
    labels: {team: shop}
    annotations: {contact: shop-team}
  postBuild:
    substitute: {replicas: "0"}
    substituteFrom:
      - {kind: ConfigMap, name: settings}
      - {kind: Secret, name: by-hand}
      - {kind: ConfigMap, name: absent, optional: true}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: overlay
  namespace: everything
spec:
  interval: 1h
  retryInterval: 2s
  path: ./overlay
  prune: true
  sourceRef: {kind: GitRepository, name: shop}
  targetNamespace: everything-apps
  namePrefix: flux-
  nameSuffix: -blue
  components: [../component, ../no-such-component]
  ignoreMissingComponents: true
  images:
    - {name: web, newTag: "3.0"}
    - {name: sidecar, newName: mirror/sidecar}
  patches:
    - target: {kind: Deployment, labelSelector: tier=web}
      patch: '[{"op": "add", "path": "/spec/minReadySeconds", "value": 7}]'
    - patch: |
        apiVersion: v1
        kind: Service
        metadata: {name: web}
        spec: {sessionAffinity: ClientIP}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: encrypted
  namespace: everything
spec:
  interval: 1h
  retryInterval: 2s
  path: ./encrypted
  prune: true
  sourceRef: {kind: GitRepository, name: shop}
  targetNamespace: everything-apps
  decryption:
    provider: sops
    secretRef: {name: sops-keys}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: releases
  namespace: everything
spec:
  interval: 1h
  retryInterval: 2s
  path: ./releases
  prune: true
  sourceRef: {kind: GitRepository, name: shop}
  targetNamespace: everything
  postBuild:
    substituteFrom: [{kind: ConfigMap, name: settings}]
  patches:
    - target: {kind: HelmRelease}
      patch: '[{"op": "add", "path": "/spec/interval", "value": "1h"}]'
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: empty
  namespace: everything
spec:
  interval: 1h
  path: ./empty
  prune: true
  sourceRef: {kind: GitRepository, name: shop}
