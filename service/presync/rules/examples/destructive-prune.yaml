options: {prune: true}
live: |
  apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    name: data
  spec:
    accessModes: [ReadWriteOnce]
    resources: {requests: {storage: 10Gi}}
bad: |
  -  name: data
  +  name: shop-data
severity: block
headline: >-
  PersistentVolumeClaim prod/data: it is no longer rendered, and pruning it deletes its volume and the data on
  it
good: |
  +---
  +apiVersion: v1
  +kind: PersistentVolumeClaim
  +metadata:
  +  name: shop-data
  +spec:
  +  accessModes: [ReadWriteOnce]
  +  resources: {requests: {storage: 10Gi}}
