apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: registry
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 100Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: registry
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: registry
  template:
    metadata:
      labels:
        app.kubernetes.io/name: registry
    spec:
      containers:
        - name: registry
          image: registry:3.0.0
          volumeMounts:
            - {name: config, mountPath: /etc/distribution}
            - {name: blobs, mountPath: /var/lib/registry}
      volumes:
        - name: config
          configMap: {name: registry}
        - name: blobs
          persistentVolumeClaim: {claimName: registry}
