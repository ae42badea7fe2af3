about: >-
  Reloader runs. Take the annotation off in one sync, and change the config in the next.
installed: [reloader]
live: |
  apiVersion: batch/v1
  kind: Job
  metadata:
    name: migrate
    annotations: {reloader.stakater.com/auto: "true"}
  spec:
    template:
      spec:
        restartPolicy: Never
        containers: [{name: migrate, image: "migrate:1", envFrom: [{configMapRef: {name: settings}}]}]
  ---
  apiVersion: v1
  kind: ConfigMap
  metadata: {name: settings}
  data: {MODE: fast}
bad: |
  -data: {MODE: fast}
  +data: {MODE: slow}
severity: warn
headline: >-
  Job prod/migrate: this sync changes ConfigMap settings, so Reloader will delete this Job and run it again,
  even if it has finished
good: |2
   metadata:
     name: migrate
  -  annotations: {reloader.stakater.com/auto: "true"}
