# Values as a team might set them for the first release of each window, and then keep through the upgrades.
alertmanager:
  replicaCount: 2
  persistence: {size: 2Gi}
  podDisruptionBudget: {maxUnavailable: 1}
argo-workflows:
  server: {authModes: [server], replicas: 2}
  controller: {metricsConfig: {enabled: true}}
grafana:
  adminPassword: trial-password
  persistence: {enabled: true, size: 5Gi}
  deploymentStrategy: {type: Recreate}
  ingress: {enabled: true, hosts: [grafana.example.com]}
  sidecar: {dashboards: {enabled: true}}
kafka:
  controller: {persistence: {size: 20Gi}}
  listeners: {client: {protocol: PLAINTEXT}}
  extraConfig: auto.create.topics.enable=false
minio:
  auth: {rootUser: admin, rootPassword: trial-password}
  defaultBuckets: backups
  persistence: {size: 20Gi}
  apiIngress: {enabled: true, hostname: s3.example.com}
nginx:
  autoscaling: {enabled: true, minReplicas: 2, maxReplicas: 5, targetCPU: 70}
  service: {type: ClusterIP}
  ingress: {enabled: true, hostname: www.example.com}
postgresql:
  auth: {postgresPassword: trial-password, username: shop, password: trial-password, database: shop}
  primary: {persistence: {size: 20Gi}, resources: {requests: {cpu: 500m, memory: 1Gi}}}
  metrics: {enabled: true}
prometheus-pushgateway:
  runAsStatefulSet: true
  persistentVolume: {enabled: true}
  extraArgs: [--persistence.file=/data/metrics]
redis:
  auth: {password: trial-password}
  sentinel: {enabled: true}
  metrics: {enabled: true}
tempo:
  persistence: {enabled: true, size: 20Gi}
  tempo: {retention: 72h}
