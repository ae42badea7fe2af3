# The live source, for Kustomizations or as a HelmRelease's chartRef.
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: shop
  namespace: flux-system
  annotations:
    presync/mode: gate
    presync/candidate: shop-candidate
spec:
  interval: 1h
  url: oci://registry.example.com/platform/shop
  ref:
    # No such tag exists. A pin outranks it, so without a pin the source fetches nothing at all.
    tag: presync-has-not-pinned-this
    # Never set `digest` here: that field is presync's.
---
# The candidate follows a tag or a semver range.
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: shop-candidate
  namespace: flux-system
spec:
  interval: 1m
  url: oci://registry.example.com/platform/shop
  ref:
    tag: latest
