# Valid parts of a pod spec, and valid workloads. Each is merged into the least valid object of its kind.

volumes:
- {emptyDir: {sizeLimit: 1Gi, medium: Memory}}
- {hostPath: {path: /a, type: Directory}}
- {gitRepo: {repository: a, directory: b}}
- {gcePersistentDisk: {pdName: a, partition: 1}}
- {awsElasticBlockStore: {volumeID: a, partition: 1}}
- {secret: {secretName: a, defaultMode: 256, items: [{key: a, path: a, mode: 256}]}}
- {configMap: {name: a, defaultMode: 256, items: [{key: a, path: a}]}}
- {nfs: {server: a, path: /a}}
- iscsi: {targetPortal: a, iqn: "iqn.2001-04.com.a:b", lun: 1, chapAuthSession: true, secretRef: {name: a},
          initiatorName: eui.0123456789abcdef}
- {glusterfs: {endpoints: a, path: a}}
- {flocker: {datasetName: a}}
- {persistentVolumeClaim: {claimName: a}}
- {rbd: {monitors: [a], image: a}}
- {cinder: {volumeID: a, secretRef: {name: a}}}
- {cephfs: {monitors: [a]}}
- {quobyte: {registry: "a:1", volume: a, tenant: a}}
- {fc: {targetWWNs: [a], lun: 1}}
- {flexVolume: {driver: a, options: {a: b}}}
- {azureFile: {secretName: a, shareName: a}}
- {azureDisk: {diskName: a, diskURI: "https://a", kind: Shared, cachingMode: None}}
- {vsphereVolume: {volumePath: a}}
- {photonPersistentDisk: {pdID: a}}
- {portworxVolume: {volumeID: a}}
- {storageos: {volumeName: a, volumeNamespace: a, secretRef: {name: a}}}
- {scaleIO: {gateway: a, system: a, volumeName: a, secretRef: {name: a}}}
- {csi: {driver: a.io, nodePublishSecretRef: {name: a}}}
- {image: {reference: "a:1", pullPolicy: Never}}
- downwardAPI:
    defaultMode: 256
    items:
    - {path: a, mode: 256, fieldRef: {apiVersion: v1, fieldPath: metadata.labels}}
    - {path: b, resourceFieldRef: {containerName: app, resource: limits.memory, divisor: 1Mi}}
- projected:
    defaultMode: 256
    sources:
    - {secret: {name: a, items: [{key: a, path: a}]}}
    - {configMap: {name: a, items: [{key: a, path: b}]}}
    - {downwardAPI: {items: [{path: c, fieldRef: {fieldPath: metadata.name}}]}}
    - {serviceAccountToken: {path: d, expirationSeconds: 600}}
- projected:
    sources:
    - {clusterTrustBundle: {name: "a.io:b:c", path: a}}
    - {clusterTrustBundle: {signerName: a.io/b, labelSelector: {matchLabels: {a: b}}, path: b}}
- ephemeral:
    volumeClaimTemplate:
      metadata: {labels: {a: b}}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
containers:
- {imagePullPolicy: Never, terminationMessagePolicy: File}
- ports: [{name: a, containerPort: 80, hostPort: 80, protocol: TCP}, {name: b, containerPort: 81, hostPort: 81}]
- env:
  - {name: A, value: a}
  - {name: B, valueFrom: {fieldRef: {fieldPath: "metadata.labels['a']"}}}
  - {name: C, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1m}}}
  - {name: D, valueFrom: {configMapKeyRef: {name: a, key: a}}}
  - {name: E, valueFrom: {secretKeyRef: {name: a, key: a}}}
- envFrom: [{prefix: A, configMapRef: {name: a}}, {secretRef: {name: a}}]
- livenessProbe:
    httpGet: {port: 80, path: /, scheme: HTTP, httpHeaders: [{name: A, value: a}]}
    successThreshold: 1
    terminationGracePeriodSeconds: 5
  readinessProbe: {tcpSocket: {port: a}, periodSeconds: 1, initialDelaySeconds: 1, successThreshold: 2}
  startupProbe: {grpc: {port: 80}, failureThreshold: 1, timeoutSeconds: 1}
- lifecycle: {postStart: {exec: {command: [a]}}, preStop: {sleep: {seconds: 5}}}
- resources:
    limits: {cpu: "2", memory: 1Gi, a.io/gpu: "1", hugepages-2Mi: 4Mi}
    requests: {cpu: "1", a.io/gpu: "1"}
- resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}, {resourceName: memory, restartPolicy: NotRequired}]
- securityContext:
    runAsUser: 1
    runAsGroup: 1
    privileged: false
    allowPrivilegeEscalation: false
    procMount: Default
    capabilities: {add: [A]}
    seccompProfile: {type: Localhost, localhostProfile: a}
specs:
- {dnsPolicy: Default, hostname: a, subdomain: a, nodeName: a, serviceAccountName: a, nodeSelector: {a: b}}
- {terminationGracePeriodSeconds: 1, imagePullSecrets: [{name: a}], schedulerName: a}
- {schedulingGates: [{name: a}, {name: b}], readinessGates: [{conditionType: a}]}
- {hostAliases: [{ip: 10.0.0.1, hostnames: [a]}]}
- {dnsPolicy: None, dnsConfig: {nameservers: [10.0.0.1], searches: [a], options: [{name: a}]}}
- tolerations:
  - {key: a, operator: Equal, value: a, effect: NoExecute, tolerationSeconds: 1}
  - {operator: Exists}
- topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule, minDomains: 1, nodeTaintsPolicy: Honor,
     nodeAffinityPolicy: Ignore, labelSelector: {matchLabels: {a: b}}, matchLabelKeys: [app]}
  - {maxSkew: 1, topologyKey: b, whenUnsatisfiable: DoNotSchedule}
- affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions: [{key: a, operator: In, values: [a]}, {key: a, operator: Gt, values: ["1"]}]
          matchFields: [{key: metadata.name, operator: In, values: [a]}]
      preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, preference: {matchExpressions: [{key: a, operator: NotIn, values: [a]}]}}
- affinity:
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - {topologyKey: a, namespaces: [a], matchLabelKeys: [app], mismatchLabelKeys: [b],
         labelSelector: {matchExpressions: [{key: a, operator: In, values: [a]}]}}
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, podAffinityTerm: {topologyKey: a, namespaceSelector: {matchLabels: {a: b}}}}
- hostNetwork: true
  hostIPC: false
  securityContext:
    runAsUser: 1
    fsGroup: 1
    supplementalGroups: [1]
    fsGroupChangePolicy: Always
    seccompProfile: {type: RuntimeDefault}
    sysctls: [{name: kernel.sem, value: a}, {name: a, value: a}]
- {hostPID: false, shareProcessNamespace: true, os: {name: linux}, securityContext: {runAsGroup: 1}}
- os: {name: windows}
  hostNetwork: true
  securityContext:
    windowsOptions: {hostProcess: true, runAsUserName: 'a\b', gmsaCredentialSpec: a, gmsaCredentialSpecName: a}
  containers: [{name: app, image: a, securityContext: {windowsOptions: {hostProcess: true}}}]
- volumes: [{name: a}, {name: b, persistentVolumeClaim: {claimName: a}}]
  containers:
  - name: app
    image: a
    volumeMounts:
    - {name: a, mountPath: /a, subPath: a, mountPropagation: None}
    - {name: a, mountPath: /b, subPathExpr: a}
    volumeDevices: [{name: b, devicePath: /c}]
- initContainers:
  - {name: a, image: a, restartPolicy: Always, startupProbe: {exec: {command: [a]}}}
  - {name: b, image: a, ports: [{containerPort: 80, hostPort: 80}, {containerPort: 81, hostPort: 81}]}
since:
  30:
  - securityContext: {appArmorProfile: {type: Localhost, localhostProfile: a}}
  - volumes: [{name: a}]
    containers: [{name: app, image: a, volumeMounts: [{name: a, mountPath: /a, readOnly: true, recursiveReadOnly: Enabled}]}]
  - {hostUsers: false, hostNetwork: false, containers: [{name: app, image: a, securityContext: {procMount: Unmasked}}]}
  32:
  - securityContext: {supplementalGroupsPolicy: Strict, seLinuxChangePolicy: Recursive}
  - resourceClaims: [{name: a, resourceClaimName: a}, {name: b, resourceClaimTemplateName: a}]
    containers: [{name: app, image: a, resources: {claims: [{name: a, request: a}, {name: b}]}}]
  - resources: {limits: {cpu: "4", memory: 1Gi}, requests: {cpu: "2"}}
    initContainers: [{name: a, image: a, restartPolicy: Always, resources: {requests: {cpu: "1"}}}]
    containers: [{name: app, image: a, resources: {requests: {cpu: "1"}, limits: {memory: 1Gi}}}]
  34:
  - {hostnameOverride: a, setHostnameAsFQDN: false}
  - containers: [{name: app, image: a, lifecycle: {stopSignal: SIGTERM}}]
  - containers:
    - {name: app, image: a, restartPolicy: Never, restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [1]}}]}
  - volumes:
    - {name: a, projected: {sources: [{podCertificate: {signerName: a.io/b, keyType: ED25519, keyPath: a, maxExpirationSeconds: 3600}}]}}
  35:
  - volumes: [{name: a}]
    containers: [{name: app, image: a, env: [{name: A, valueFrom: {fileKeyRef: {volumeName: a, path: a, key: a}}}]}]
annotations:
- container.apparmor.security.beta.kubernetes.io/app: runtime/default
  seccomp.security.alpha.kubernetes.io/pod: localhost/a
  controller.kubernetes.io/pod-deletion-cost: "1"
  scheduler.alpha.kubernetes.io/tolerations: '[{"key": "a"}]'
workloads:
- kind: Deployment
  metadata:
    finalizers: [a.io/b, orphan]
    generateName: a-
    ownerReferences:
    - {apiVersion: v1, kind: A, name: a, uid: a, controller: true}
    - {apiVersion: v1, kind: A, name: b, uid: b, controller: false}
  spec:
    replicas: 1
    minReadySeconds: 1
    revisionHistoryLimit: 1
    progressDeadlineSeconds: 2
    selector: {matchExpressions: [{key: app, operator: In, values: [a, b]}]}
    strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0%}}
- {kind: ReplicaSet, spec: {replicas: 1, minReadySeconds: 1}}
- kind: DaemonSet
  spec: {revisionHistoryLimit: 1, updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1%}}}
- kind: StatefulSet
  spec:
    serviceName: a
    podManagementPolicy: Parallel
    revisionHistoryLimit: 1
    ordinals: {start: 1}
    updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1, maxUnavailable: 1%}}
    persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
    volumeClaimTemplates:
    - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
    template:
      spec:
        hostname: a
        subdomain: a
        volumes: [{name: data, persistentVolumeClaim: {claimName: a}}]
        containers: [{name: app, image: a, volumeMounts: [{name: data, mountPath: /a}]}]
- {kind: ReplicationController, spec: {replicas: 1, minReadySeconds: 1, selector: {app: a}}}
- kind: Job
  spec:
    completionMode: Indexed
    completions: 5
    parallelism: 2
    backoffLimitPerIndex: 1
    maxFailedIndexes: 1
    activeDeadlineSeconds: 1
    ttlSecondsAfterFinished: 1
    podReplacementPolicy: Failed
    podFailurePolicy:
      rules:
      - {action: FailIndex, onExitCodes: {containerName: app, operator: In, values: [1, 2]}}
      - {action: Ignore, onPodConditions: [{type: A, status: "True"}]}
- kind: Job
  spec:
    managedBy: a.io/b
    completionMode: Indexed
    completions: 5
    successPolicy: {rules: [{succeededIndexes: "0,2-3", succeededCount: 2}]}
- kind: Job
  spec:
    suspend: true
    template:
      metadata: {annotations: {a: b}}
      spec: {nodeSelector: {a: b}, activeDeadlineSeconds: 1, containers: [{name: app, image: a, resources: {limits: {cpu: "1"}}}]}
- kind: CronJob
  spec:
    schedule: "0 0 * * *"
    timeZone: Etc/UTC
    concurrencyPolicy: Forbid
    startingDeadlineSeconds: 1
    failedJobsHistoryLimit: 1
    jobTemplate: {metadata: {labels: {a: b}}, spec: {backoffLimit: 1, completionMode: NonIndexed}}
