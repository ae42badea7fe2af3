apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: replaced
namePrefix: replaced-
resources: [../base/web.yaml]
images:
  - {name: web, newName: mirror/web, newTag: "2.0"}
  - {name: sidecar, newTag: 1.5}
commonAnnotations: {build: 7}
unknownKey: which kustomize alone would refuse
patches:
  - target: {kind: Deployment}
    patch: '[{"op": "add", "path": "/spec/revisionHistoryLimit", "value": 3}]'
