# `weight` is how often an object is drawn.
# An empty `template` becomes a Pod template, made of pod-parts.yaml.
- {apiVersion: v1, kind: Pod, weight: 14, spec: {}}
- apiVersion: apps/v1
  kind: Deployment
  weight: 22
  spec: {selector: {matchLabels: {app: shop}}, template: {}}
- apiVersion: apps/v1
  kind: Deployment
  weight: 4
  spec:
    replicas: 2
    minReadySeconds: 5
    progressDeadlineSeconds: 300
    revisionHistoryLimit: 3
    selector: {matchExpressions: [{key: app, operator: In, values: [shop]}]}
    strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}}
    template: {}
- apiVersion: apps/v1
  kind: StatefulSet
  weight: 8
  spec:
    serviceName: shop
    podManagementPolicy: Parallel
    selector: {matchLabels: {app: shop}}
    updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 0}}
    persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Retain}
    volumeClaimTemplates:
      - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
    template: {}
- apiVersion: apps/v1
  kind: DaemonSet
  weight: 4
  spec:
    selector: {matchLabels: {app: shop}}
    updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 10%, maxSurge: 0}}
    template: {}
- {apiVersion: apps/v1, kind: ReplicaSet, spec: {replicas: 1, selector: {matchLabels: {app: shop}}, template: {}}}
- {apiVersion: v1, kind: ReplicationController, spec: {replicas: 1, selector: {app: shop}, template: {}}}
- apiVersion: batch/v1
  kind: Job
  weight: 4
  spec: {backoffLimit: 2, activeDeadlineSeconds: 600, ttlSecondsAfterFinished: 60, suspend: true, template: {}}
- apiVersion: batch/v1
  kind: Job
  weight: 4
  spec:
    completionMode: Indexed
    completions: 4
    parallelism: 2
    backoffLimitPerIndex: 1
    maxFailedIndexes: 2
    podReplacementPolicy: Failed
    successPolicy: {rules: [{succeededIndexes: "0,2-3", succeededCount: 2}]}
    podFailurePolicy:
      rules:
        - {action: FailIndex, onExitCodes: {containerName: app, operator: In, values: [1, 42]}}
        - {action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}
    template: {}
- apiVersion: batch/v1
  kind: CronJob
  weight: 6
  spec:
    schedule: "*/5 1-4 * * MON"
    timeZone: Europe/Berlin
    concurrencyPolicy: Forbid
    startingDeadlineSeconds: 60
    successfulJobsHistoryLimit: 1
    jobTemplate: {spec: {backoffLimit: 1, template: {}}}
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  weight: 3
  spec:
    scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: shop}
    minReplicas: 2
    maxReplicas: 10
    metrics:
      - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}
      - type: ContainerResource
        containerResource: {name: memory, container: app, target: {type: AverageValue, averageValue: 1Gi}}
    behavior:
      scaleDown: {stabilizationWindowSeconds: 300, selectPolicy: Min, policies: [{type: Percent, value: 10, periodSeconds: 60}]}
      scaleUp: {policies: [{type: Pods, value: 4, periodSeconds: 15}]}
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  weight: 2
  spec:
    scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: shop}
    maxReplicas: 3
    metrics:
      - {type: Pods, pods: {metric: {name: requests}, target: {type: AverageValue, averageValue: 1k}}}
      - type: Object
        object:
          describedObject: {apiVersion: networking.k8s.io/v1, kind: Ingress, name: shop}
          metric: {name: hits}
          target: {type: Value, value: "10"}
      - type: External
        external: {metric: {name: queue, selector: {matchLabels: {queue: a}}}, target: {type: Value, value: 30}}
- apiVersion: autoscaling/v1
  kind: HorizontalPodAutoscaler
  spec:
    scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: shop}
    maxReplicas: 3
    targetCPUUtilizationPercentage: 50
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  weight: 2
  spec: {minAvailable: 50%, unhealthyPodEvictionPolicy: AlwaysAllow, selector: {matchLabels: {app: shop}}}
