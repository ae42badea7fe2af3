# The live source. Kustomizations and HelmReleases keep using it, and presync pins it.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: shop
  namespace: flux-system
  annotations:
    presync/mode: gate
    presync/candidate: shop-candidate
spec:
  # A pin is fetched at once. The interval only repeats a full clone of the same commit.
  interval: 1h
  url: https://git.example.com/platform/shop
  ref:
    branch: main
    # No such tag exists. A pin outranks it, so without a pin the source fetches nothing at all.
    tag: presync-has-not-pinned-this
    # Never set `commit` here: that field is presync's.
---
# The candidate follows the branch, and nothing but presync reads it. Point any Receiver at this one.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: shop-candidate
  namespace: flux-system
spec:
  interval: 1m
  url: https://git.example.com/platform/shop
  ref:
    branch: main
