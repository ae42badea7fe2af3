options: {prune: true}
live: |
  apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: db}
  spec:
    selector: {matchLabels: {app: db}}
    template:
      metadata: {labels: {app: db}}
      spec:
        containers:
        - name: db
          image: db:1
          volumeMounts: [{name: data, mountPath: /var/lib/db}]
    volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
cluster: |
  apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: data-db-0}
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
  status: {phase: Bound}
bad: |
  -metadata: {name: db}
  +metadata: {name: shop-db}
  @@
  -        image: db:1
  +        image: db:2
severity: block
headline: >-
  StatefulSet prod/shop-db: it takes the place of StatefulSet db, and its Pods will get the claim
  data-shop-db-0 at /var/lib/db, while the data stays on the claim data-db-0
good: |
  -        image: db:1
  +        image: db:2
