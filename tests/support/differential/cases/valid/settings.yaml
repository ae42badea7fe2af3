- {apiVersion: v1, kind: ConfigMap, weight: 2, data: {app.yaml: "a: 1"}, binaryData: {logo: aGk=}}
- {apiVersion: v1, kind: ConfigMap, immutable: true, data: {mode: fast}}
- {apiVersion: v1, kind: Secret, type: Opaque, data: {token: aGk=}, stringData: {user: shop}}
- {apiVersion: v1, kind: Secret, type: kubernetes.io/tls, data: {tls.crt: aGk=, tls.key: aGk=}}
- {apiVersion: v1, kind: Secret, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: '{"auths": {}}'}}
- {apiVersion: v1, kind: Secret, type: kubernetes.io/dockercfg, data: {.dockercfg: e30=}}
- {apiVersion: v1, kind: Secret, type: kubernetes.io/basic-auth, stringData: {username: shop}}
- {apiVersion: v1, kind: Secret, type: kubernetes.io/ssh-auth, data: {ssh-privatekey: aGk=}}
- apiVersion: v1
  kind: Secret
  type: kubernetes.io/service-account-token
  metadata: {annotations: {kubernetes.io/service-account.name: runner}}
- {apiVersion: v1, kind: ServiceAccount, imagePullSecrets: [{name: registry}], secrets: [{name: keys}]}
- apiVersion: v1
  kind: Namespace
  metadata: {labels: {pod-security.kubernetes.io/enforce: baseline, pod-security.kubernetes.io/enforce-version: v1.30}}
  spec: {finalizers: [kubernetes]}
- apiVersion: v1
  kind: ResourceQuota
  weight: 2
  spec: {hard: {requests.cpu: 4, limits.memory: 8Gi, services: 5, count/jobs.batch: 3, requests.example.com/gpu: 1}}
- apiVersion: v1
  kind: ResourceQuota
  weight: 2
  spec:
    hard: {pods: 10, cpu: 2}
    scopes: [NotTerminating]
    scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}
- apiVersion: v1
  kind: LimitRange
  weight: 4
  spec:
    limits:
      - type: Container
        min: {cpu: 50m}
        max: {cpu: 2, memory: 2Gi}
        default: {cpu: 500m}
        defaultRequest: {cpu: 250m}
        maxLimitRequestRatio: {cpu: 4}
      - {type: Pod, max: {memory: 4Gi}}
      - {type: PersistentVolumeClaim, min: {storage: 1Gi}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  weight: 2
  rules: [{apiGroups: [""], resources: [pods, pods/log], resourceNames: [shop], verbs: [get]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  rules: [{nonResourceURLs: [/metrics], verbs: [get]}, {apiGroups: [apps], resources: ["*"], verbs: [list]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  aggregationRule: {clusterRoleSelectors: [{matchLabels: {example.com/aggregate: "true"}}]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  weight: 2
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
  subjects: [{kind: ServiceAccount, name: runner}, {apiGroup: rbac.authorization.k8s.io, kind: User, name: ann}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  weight: 2
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reader}
  subjects: [{kind: ServiceAccount, name: runner, namespace: prod}, {kind: Group, name: "team:a"}]
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: 1000, preemptionPolicy: Never, description: Batch}
- apiVersion: node.k8s.io/v1
  kind: RuntimeClass
  handler: runsc
  overhead: {podFixed: {cpu: 100m}}
  scheduling: {nodeSelector: {sandbox: "true"}, tolerations: [{key: sandbox, operator: Exists}]}
- {apiVersion: coordination.k8s.io/v1, kind: Lease, spec: {holderIdentity: a, leaseDurationSeconds: 15}}
