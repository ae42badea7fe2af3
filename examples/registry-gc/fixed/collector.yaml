apiVersion: batch/v1
kind: CronJob
metadata:
  name: registry-gc
spec:
  schedule: 0 3 * * *
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: collect
              image: registry:3.0.0
              args: [garbage-collect, --delete-untagged, /etc/distribution/config.yml]
              volumeMounts:
                - {name: config, mountPath: /etc/distribution}
                - {name: blobs, mountPath: /var/lib/registry}
          volumes:
            - name: config
              configMap: {name: registry}
            - name: blobs
              persistentVolumeClaim: {claimName: registry}
