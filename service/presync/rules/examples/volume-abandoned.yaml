options: {prune: true}
live: |
  apiVersion: apps/v1
  kind: StatefulSet
  metadata:
    name: db
  spec:
    serviceName: db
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
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
bad: |2
   metadata:
  -  name: db
  +  name: shop-db
severity: block
headline: >-
  StatefulSet prod/shop-db: it takes the place of StatefulSet db, and its Pods will get the claim
  data-shop-db-0 at /var/lib/db, while the data stays on the claim data-db-0
good: |2
   metadata:
     name: db
  +  labels: {app.kubernetes.io/part-of: shop}
