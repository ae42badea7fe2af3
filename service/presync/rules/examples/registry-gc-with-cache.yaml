live: |
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: registry}
  spec:
    selector: {matchLabels: {app: registry}}
    template:
      metadata: {labels: {app: registry}}
      spec:
        volumes: [{name: blobs, hostPath: {path: /srv/registry}}]
        containers:
        - name: registry
          image: registry:3.0.0
          volumeMounts: [{name: blobs, mountPath: /var/lib/registry}]
  ---
  apiVersion: batch/v1
  kind: CronJob
  metadata: {name: collect}
  spec:
    schedule: 0 3 * * *
    suspend: true
    jobTemplate:
      spec:
        template:
          spec:
            restartPolicy: Never
            volumes: [{name: blobs, hostPath: {path: /srv/registry}}]
            containers:
            - name: collect
              image: registry:3.0.0
              args: [garbage-collect, /etc/distribution/config.yml]
              volumeMounts: [{name: blobs, mountPath: /var/lib/registry}]
bad: |2
     schedule: 0 3 * * *
  -  suspend: true
severity: block
headline: >-
  Deployment prod/registry: CronJob prod/collect collects garbage while Deployment prod/registry caches blob
  descriptors (inmemory), so later pushes skip deleted layers and their images cannot be pulled
good: |2
         - name: registry
  +        env:
  +        - {name: REGISTRY_STORAGE_CACHE_BLOBDESCRIPTOR, value: disabled}
  @@
     schedule: 0 3 * * *
  -  suspend: true
