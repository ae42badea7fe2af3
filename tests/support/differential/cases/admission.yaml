# What guards.py and scenes.py choose from.
levels:
  enforce-version: [latest, v1.0, v1.18, v1.22, v1.24, v1.25, v1.27, v1.29, v1.31, v1.33, v1.34, v1.99]
  warn: [restricted]
bounds:
  Container:
    min: {cpu: [50m, 200m], memory: [32Mi, 128Mi]}
    max: {cpu: [1, 2], memory: [1Gi, 1G], ephemeral-storage: [1Gi]}
    default: {cpu: [500m, 1], memory: [512Mi], example.com/gpu: [1]}
    defaultRequest: {cpu: [200m, 500m], memory: [128Mi, 256Mi]}
    maxLimitRequestRatio: {cpu: [2, 4], memory: [1, 1500m]}
  Pod:
    min: {cpu: [100m], memory: [64Mi]}
    max: {cpu: [2, 4], memory: [2Gi]}
    maxLimitRequestRatio: {cpu: [4]}
  PersistentVolumeClaim:
    min: {storage: [2Gi]}
    max: {storage: [5Gi, 5G]}
# A quota's amounts, each as the hard limit and how much of it is used.
compute:
  pods: [[5, 0], [5, 4], [5, 5], [2, 3]]
  cpu: [[2, 0], [2, 1500m]]
  memory: [[2Gi, 1Gi]]
  requests.cpu: [[4, 0], [1, 500m], [1, 2]]
  requests.memory: [[4Gi, 0], [1Gi, 768Mi]]
  limits.cpu: [[4, 1], [2, 1]]
  limits.memory: [[4Gi, 1Gi], [1Gi, 0]]
counts:
  count/pods: [[3, 2], [3, 3]]
  count/deployments.apps: [[2, 1], [2, 2]]
  count/statefulsets.apps: [[0, 0]]
  count/configmaps: [[3, 3]]
  configmaps: [[3, 2], [3, 3]]
  secrets: [[1, 0], [1, 1]]
  services: [[3, 1], [3, 3]]
  services.nodeports: [[0, 0], [2, 1]]
  services.loadbalancers: [[1, 0], [1, 1]]
  persistentvolumeclaims: [[3, 1], [1, 1]]
  requests.storage: [[10Gi, 5Gi], [10Gi, 9Gi]]
  fast.storageclass.storage.k8s.io/requests.storage: [[4Gi, 1Gi]]
  fast.storageclass.storage.k8s.io/persistentvolumeclaims: [[0, 0]]
  requests.ephemeral-storage: [[2Gi, 1Gi]]
  limits.ephemeral-storage: [[1Gi, 0]]
  requests.example.com/gpu: [[1, 0], [1, 1]]
scopes:
  - {scopes: [BestEffort]}
  - {scopes: [NotBestEffort]}
  - {scopes: [Terminating]}
  - {scopes: [NotTerminating]}
  - {scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}}
  - {scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: NotIn, values: [high]}]}}
  - {scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: Exists}]}}
policies:
  any: {about: any, resources: [pods, deployments, statefulsets, jobs, services, configmaps, secrets, persistentvolumeclaims]}
  pods: {about: pods, resources: [pods], pod: object.spec}
  workloads: {about: pods, resources: [deployments, statefulsets, daemonsets, jobs], pod: object.spec.template.spec}
  services: {about: services, resources: [services]}
narrowing:
  objectSelector: [{matchLabels: {team: a}}, {matchExpressions: [{key: team, operator: DoesNotExist}]}]
  namespaceSelector: [{matchLabels: {stage: prod}}, {matchExpressions: [{key: stage, operator: NotIn, values: [prod]}]}]
  excludeResourceRules: [[{apiGroups: [apps], apiVersions: [v1], operations: ["*"], resources: [deployments]}]]
  matchPolicy: [Exact]
conditions:
  - request.operation == 'CREATE'
  - object.kind != 'Deployment'
  - has(object.metadata.labels) && 'team' in object.metadata.labels
  - object.metadata.labels.team == 'a'
  - request.resource.group == ''
parameters: [{name: rules}, {name: rules}, {name: absent}, {selector: {matchLabels: {rules: "true"}}}, {selector: {}}]
# POD stands for the path of the Pod spec.
expressions:
  any:
    - "has(object.metadata.labels) && 'team' in object.metadata.labels"
    - "object.metadata.labels['team'] != 'b'"
    - "object.metadata.?labels.?team.orValue('a') in params.data.teams.split(',')"
    - "oldObject == null || object.metadata.?labels.?team == oldObject.metadata.?labels.?team"
    - "object.metadata.?labels.?team == oldObject.metadata.?labels.?team"
    - "namespaceObject.metadata.labels.stage != 'prod' || has(object.metadata.labels)"
    - "request.kind.kind != 'Secret' && request.namespace == object.metadata.namespace"
    - "!has(object.metadata.labels) || object.metadata.labels.all(k, v, v.lowerAscii() == v && size(k) < 60)"
    - "!format.dns1123Label().validate(object.metadata.?labels.?team.orValue('a')).hasValue()"
    - "!has(object.data) || object.data.all(key, key.matches('^[a-z]+$'))"
    - "!has(object.spec.replicas) || object.spec.replicas >= int(params.data.least)"
  pods:
    - "POD.containers.all(c, !c.image.endsWith(':latest') && c.image.contains(':'))"
    - "POD.containers.all(c, c.image.startsWith(params.data.registry))"
    - "POD.containers.all(c, c.imagePullPolicy == 'IfNotPresent')"
    - "POD.containers.all(c, has(c.resources.limits) && 'memory' in c.resources.limits)"
    - "POD.containers.all(c, quantity(c.resources.limits.cpu).compareTo(quantity('1')) <= 0)"
    - "POD.containers.all(c, c.resources.?requests.?cpu.orValue('0') != '1')"
    - "POD.containers.exists_one(c, c.name != '')"
    - "(POD.containers + POD.?initContainers.orValue([])).map(c, c.name).size() < 3"
    - "POD.containers.all(c, !c.?securityContext.?privileged.orValue(false))"
    - "POD.containers.filter(c, has(c.ports)).all(c, c.ports.all(p, p.protocol == 'TCP' && !has(p.hostPort)))"
    - "POD.securityContext.runAsNonRoot"
    - "has(POD.securityContext) && POD.dnsPolicy == 'ClusterFirst' && POD.terminationGracePeriodSeconds == 30"
    - "!has(POD.hostNetwork) || !POD.hostNetwork"
    - "!has(POD.volumes) || POD.volumes.all(v, !has(v.hostPath))"
    - "!has(POD.volumes) || !POD.volumes.exists(v, has(v.projected))"
    - "POD.?serviceAccountName.orValue('') != 'default'"
    - "POD.?priority.orValue(0) < 100"
    - "size(POD.?tolerations.orValue([])) <= 2"
    - "sets.contains(['app', 'second'], POD.containers.map(c, c.name))"
  services:
    - "object.spec.type != 'NodePort'"
    - "object.spec.type == 'ClusterIP' || object.spec.externalTrafficPolicy == 'Local'"
    - "object.spec.ports.all(p, p.targetPort == p.port)"
    - "object.spec.ports.map(p, p.port).max() < 100"
    - "oldObject == null || object.spec.type == oldObject.spec.type"
    - "object.spec.sessionAffinity == 'None' && size(object.spec.ports) <= int(params.data.least)"
resources:
  requests: {cpu: [0, 10m, 100m, 250m, 500m, 1], memory: [16Mi, 128Mi, 256Mi, 512Mi], ephemeral-storage: [512Mi, 2Gi]}
  limits: {cpu: [250m, 1, 2, 3], memory: [256Mi, 512Mi, 1Gi, 3Gi], ephemeral-storage: [2Gi], example.com/gpu: [1]}
restricted:
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  container: {securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}
# Parts of a Pod spec, as in valid/pod-parts.yaml.
security:
  - {hostPID: true}
  - {hostIPC: true}
  - {hostNetwork: true}
  - {hostUsers: false}
  - {os: {name: windows}}
  - {securityContext: {runAsUser: 0}}
  - {securityContext: {runAsNonRoot: false}}
  - {securityContext: {runAsNonRoot: null}, container: {securityContext: {runAsNonRoot: true}}}
  - {securityContext: {seccompProfile: {type: Unconfined}}}
  - {securityContext: {seccompProfile: null}}
  - {securityContext: {appArmorProfile: {type: Unconfined}}}
  - {securityContext: {seLinuxOptions: {type: spc_t}}}
  - {securityContext: {seLinuxOptions: {type: container_engine_t}}}
  - {securityContext: {seLinuxOptions: {user: root}}}
  - {securityContext: {sysctls: [{name: net.ipv4.ip_local_reserved_ports, value: "80"}]}}
  - {securityContext: {sysctls: [{name: net.ipv4.tcp_keepalive_time, value: "60"}]}}
  - {securityContext: {sysctls: [{name: net.ipv4.tcp_rmem, value: "4096"}]}}
  - {securityContext: {sysctls: [{name: kernel.msgmax, value: "1"}]}}
  - {hostNetwork: true, securityContext: {windowsOptions: {hostProcess: true}}}
  - {container: {securityContext: {privileged: true, allowPrivilegeEscalation: true}}}
  - {container: {securityContext: {allowPrivilegeEscalation: null}}}
  - {container: {securityContext: {runAsUser: 0}}}
  - {container: {securityContext: {capabilities: {add: [NET_BIND_SERVICE]}}}}
  - {container: {securityContext: {capabilities: {add: [CHOWN]}}}}
  - {container: {securityContext: {capabilities: {add: [NET_RAW]}}}}
  - {container: {securityContext: {capabilities: null}}}
  - {container: {securityContext: {seccompProfile: {type: Localhost, localhostProfile: a}}}}
  - {hostUsers: false, container: {securityContext: {procMount: Unmasked}}}
  - {container: {ports: [{containerPort: 80, hostPort: 80}]}}
  - {container: {readinessProbe: {tcpSocket: {port: 80, host: 127.0.0.1}}}}
  - {container: {lifecycle: {preStop: {httpGet: {port: 80, host: 127.0.0.1}}}}}
  - {volumes: [{name: logs, hostPath: {path: /var/log}}]}
  - {initContainers: [{name: setup, image: "app:1"}]}
classes:
  - {serviceAccountName: runner}
  - {serviceAccountName: absent}
  - {serviceAccount: absent}
  - {serviceAccountName: strict}
  - {serviceAccountName: strict, volumes: [{name: keys, secret: {secretName: keys}}]}
  - {serviceAccountName: strict, volumes: [{name: other, secret: {secretName: other}}]}
  - {serviceAccountName: strict, imagePullSecrets: [{name: other}]}
  - {serviceAccountName: strict, container: {envFrom: [{secretRef: {name: other}}]}}
  - {automountServiceAccountToken: false}
  - {priorityClassName: high}
  - {priorityClassName: patient}
  - {priorityClassName: absent}
  - {priorityClassName: system-cluster-critical}
  - {priorityClassName: high, priority: 1000}
  - {priority: 5}
  - {preemptionPolicy: Never}
  - {runtimeClassName: sandbox}
  - {runtimeClassName: vm}
  - {runtimeClassName: absent}
  - {runtimeClassName: vm, nodeSelector: {pool: other}}
  - {runtimeClassName: vm, overhead: {cpu: 250m, memory: 128Mi}}
  - {runtimeClassName: vm, overhead: {cpu: 1}}
  - {runtimeClassName: sandbox, overhead: {cpu: 1}}
usage:
  - {priorityClassName: high}
  - {priorityClassName: patient}
  - {runtimeClassName: vm}
  - {resources: {requests: {cpu: 2, memory: 1Gi}, limits: {cpu: 3, memory: 3Gi}}}
