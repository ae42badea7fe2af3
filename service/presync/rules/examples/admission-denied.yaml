live: |
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: web
  spec:
    selector: {matchLabels: {app: web}}
    template:
      metadata:
        labels: {app: web}
      spec:
        containers:
        - name: web
          image: web:1
cluster: |
  apiVersion: v1
  kind: LimitRange
  metadata: {name: claims}
  spec: {limits: [{type: PersistentVolumeClaim, max: {storage: 20Gi}}]}
bad: |
  +---
  +apiVersion: v1
  +kind: PersistentVolumeClaim
  +metadata: {name: data}
  +spec:
  +  accessModes: [ReadWriteOnce]
  +  resources: {requests: {storage: 50Gi}}
severity: block
headline: >-
  PersistentVolumeClaim prod/data: the LimitRange claims will refuse this object: the storage request of the
  claim is 50Gi, and the maximum is 20Gi
good: |
  +---
  +apiVersion: v1
  +kind: PersistentVolumeClaim
  +metadata: {name: data}
  +spec:
  +  accessModes: [ReadWriteOnce]
  +  resources: {requests: {storage: 10Gi}}
