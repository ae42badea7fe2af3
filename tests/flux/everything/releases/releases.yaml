apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: from-repository
spec:
  targetNamespace: everything-helm
  install: {createNamespace: true}
  chart:
    spec:
      chart: echo
      version: 1.x
      sourceRef: {kind: HelmRepository, name: charts}
  values:
    region: ${region}
    shared: {contested: inline, target: inline}
    own: {target: inline}
    top: inline
    list: [3]
    removed: null
  valuesFrom:
    - {kind: ConfigMap, name: values}
    - {kind: ConfigMap, name: values, valuesKey: number, targetPath: own.target}
    - {kind: ConfigMap, name: values, valuesKey: number, targetPath: shared.target}
    - {kind: ConfigMap, name: values, valuesKey: number, targetPath: top}
    - {kind: ConfigMap, name: values, valuesKey: quoted, targetPath: "new[1].a\\.b"}
    - {kind: ConfigMap, name: values, valuesKey: items, targetPath: items}
    - {kind: ConfigMap, name: values, valuesKey: verbatim, targetPath: verbatim, literal: true}
    - {kind: ConfigMap, name: values, valuesKey: absent, optional: true}
    - {kind: Secret, name: by-hand, valuesKey: token, targetPath: token}
  commonMetadata:
    labels: {team: shop}
    annotations: {contact: shop-team}
  postRenderers:
    - kustomize:
        images: [{name: echo, newTag: "2.0"}]
        patches:
          - target: {kind: ConfigMap}
            patch: '[{"op": "add", "path": "/data/patched", "value": "first"}]'
    - kustomize:
        patches:
          - target: {kind: ConfigMap}
            patch: '[{"op": "copy", "from": "/data/patched", "path": "/data/copied"}]'
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: from-git-with-a-name-that-helm-would-find-too-long
spec:
  targetNamespace: everything-apps
  storageNamespace: everything-apps
  postRenderStrategy: nohooks
  chart:
    spec:
      chart: ./chart
      reconcileStrategy: Revision
      valuesFiles: [chart/values.yaml, chart/production.yaml]
      sourceRef: {kind: GitRepository, name: shop}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: from-oci
spec:
  releaseName: renamed
  install: {serverSideApply: false}
  chartRef: {kind: OCIRepository, name: chart}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: from-helmchart
spec:
  chartRef: {kind: HelmChart, name: standalone}
