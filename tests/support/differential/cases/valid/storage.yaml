- apiVersion: v1
  kind: PersistentVolumeClaim
  weight: 3
  spec:
    accessModes: [ReadWriteOnce]
    storageClassName: fast
    volumeMode: Filesystem
    resources: {requests: {storage: 2Gi}}
    selector: {matchLabels: {tier: gold}}
- apiVersion: v1
  kind: PersistentVolumeClaim
  weight: 2
  spec:
    accessModes: [ReadWriteOncePod]
    resources: {requests: {storage: 2Gi}}
    dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: nightly}
    dataSourceRef: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: nightly}
- apiVersion: v1
  kind: PersistentVolume
  weight: 2
  spec:
    accessModes: [ReadWriteMany]
    capacity: {storage: 5Gi}
    persistentVolumeReclaimPolicy: Retain
    mountOptions: [noatime]
    csi: {driver: disk.example.com, volumeHandle: a1, nodeStageSecretRef: {name: keys, namespace: prod}}
- apiVersion: v1
  kind: PersistentVolume
  spec:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 5Gi}
    local: {path: /mnt/disk}
    nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]}}
- apiVersion: v1
  kind: PersistentVolume
  spec:
    accessModes: [ReadOnlyMany]
    capacity: {storage: 5Gi}
    storageClassName: shared
    claimRef: {name: data, namespace: prod}
    nfs: {server: nfs.example.com, path: /exports}
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  weight: 2
  provisioner: disk.example.com
  parameters: {type: ssd}
  reclaimPolicy: Retain
  volumeBindingMode: WaitForFirstConsumer
  allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [a, b]}]}]
- apiVersion: storage.k8s.io/v1
  kind: CSIDriver
  spec:
    attachRequired: false
    fsGroupPolicy: File
    volumeLifecycleModes: [Persistent, Ephemeral]
    tokenRequests: [{audience: vault, expirationSeconds: 3600}]
- {apiVersion: storage.k8s.io/v1, kind: VolumeAttributesClass, driverName: disk.example.com, parameters: {iops: "500"}}
