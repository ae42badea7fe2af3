apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata:
  name: charts
  namespace: everything
spec:
  interval: 1h
  url: http://${upstream}/charts
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: chart
  namespace: everything
spec:
  interval: 1h
  url: oci://${upstream}/echo
  insecure: true
  ref:
    tag: 1.0.0
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmChart
metadata:
  name: standalone
  namespace: everything
spec:
  interval: 1h
  chart: ./chart
  sourceRef: {kind: GitRepository, name: shop}
