about: >-
  The StatefulSet `db` was deleted with `--cascade=orphan`.
live: |
  apiVersion: v1
  kind: Service
  metadata: {name: db}
  spec: {clusterIP: None, selector: {app: db}}
cluster: |
  apiVersion: v1
  kind: Pod
  metadata:
    name: db-0
    generateName: db-
    labels: {app: db, statefulset.kubernetes.io/pod-name: db-0, controller-revision-hash: db-7c9f}
  spec: {containers: [{name: db, image: "db:1"}]}
bad: |
  +---
  +apiVersion: apps/v1
  +kind: StatefulSet
  +metadata: {name: db}
  +spec:
  +  selector: {matchLabels: {app: db, tier: data}}
  +  template:
  +    metadata: {labels: {app: db, tier: data}}
  +    spec: {containers: [{name: db, image: "db:1"}]}
severity: block
headline: >-
  StatefulSet prod/db: its selector misses the orphaned Pod db-0: they hold its Pods' names, so it never
  starts
good: |
  +---
  +apiVersion: apps/v1
  +kind: StatefulSet
  +metadata: {name: db}
  +spec:
  +  selector: {matchLabels: {app: db}}
  +  template:
  +    metadata: {labels: {app: db, tier: data}}
  +    spec: {containers: [{name: db, image: "db:1"}]}
