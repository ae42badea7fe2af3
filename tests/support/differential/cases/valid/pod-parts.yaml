# Parts of a Pod spec. `container` goes into its first container. `since` is the first minor version to use it on.
- container:
    command: [/bin/app]
    args: [--verbose, "--port=$(PORT)"]
    workingDir: /srv
    imagePullPolicy: IfNotPresent
    terminationMessagePath: /tmp/last
    terminationMessagePolicy: FallbackToLogsOnError
- container:
    ports:
      - {name: http, containerPort: 8080, protocol: TCP}
      - {name: dns, containerPort: 53, protocol: UDP, hostPort: 5353, hostIP: 127.0.0.1}
- {hostNetwork: true, dnsPolicy: ClusterFirstWithHostNet, container: {ports: [{containerPort: 9100, hostPort: 9100}]}}
- container:
    env:
      - {name: PORT, value: "8080"}
      - {name: MODE, valueFrom: {configMapKeyRef: {name: settings, key: mode, optional: true}}}
      - {name: TOKEN, valueFrom: {secretKeyRef: {name: keys, key: token}}}
    envFrom: [{prefix: APP_, configMapRef: {name: settings}}, {secretRef: {name: keys, optional: true}}]
- container:
    env:
      - {name: NODE, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}}}
      - {name: TEAM, valueFrom: {fieldRef: {fieldPath: "metadata.labels['team']"}}}
      - {name: CPUS, valueFrom: {resourceFieldRef: {containerName: app, resource: limits.cpu, divisor: 1m}}}
      - {name: HEAP, valueFrom: {resourceFieldRef: {resource: requests.memory, divisor: 1Mi}}}
- container:
    resources: {requests: {cpu: 100m, memory: 64Mi, ephemeral-storage: 1Gi}, limits: {cpu: 1, memory: 1Gi}}
    resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}, {resourceName: memory, restartPolicy: NotRequired}]
- container:
    resources: {requests: {memory: 1Gi, example.com/gpu: 1}, limits: {memory: 1Gi, hugepages-2Mi: 4Mi, example.com/gpu: 1}}
- {resources: {requests: {cpu: 2, memory: 2Gi}, limits: {cpu: 4, memory: 4Gi}}, since: 34}
- since: 34
  resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}, {name: link, resourceClaimName: link}]
  container: {resources: {claims: [{name: gpu, request: first}, {name: link}]}}
- container:
    livenessProbe:
      httpGet: {path: /healthz, port: http, scheme: HTTPS, httpHeaders: [{name: X-Probe, value: live}]}
      initialDelaySeconds: 5
      terminationGracePeriodSeconds: 10
    readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 5, successThreshold: 2, timeoutSeconds: 2}
- container:
    startupProbe: {exec: {command: [cat, /tmp/up]}, failureThreshold: 30}
    livenessProbe: {grpc: {port: 9000, service: health}}
- container: {lifecycle: {postStart: {exec: {command: [warm]}}, preStop: {httpGet: {path: /quit, port: 8080}}}}
- {terminationGracePeriodSeconds: 20, container: {lifecycle: {preStop: {sleep: {seconds: 5}}}}, since: 30}
- container:
    securityContext:
      runAsUser: 1000
      runAsGroup: 1000
      runAsNonRoot: true
      readOnlyRootFilesystem: true
      allowPrivilegeEscalation: false
      procMount: Default
      capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
      seccompProfile: {type: Localhost, localhostProfile: profiles/app.json}
- securityContext:
    runAsUser: 1000
    fsGroup: 2000
    fsGroupChangePolicy: OnRootMismatch
    supplementalGroups: [3000]
    seLinuxOptions: {level: "s0:c1,c2"}
    seccompProfile: {type: RuntimeDefault}
    sysctls: [{name: net.core.somaxconn, value: "1024"}, {name: kernel.shm_rmid_forced, value: "1"}]
- since: 33
  hostUsers: false
  securityContext:
    appArmorProfile: {type: Localhost, localhostProfile: app}
    supplementalGroupsPolicy: Strict
    seLinuxChangePolicy: Recursive
- os: {name: windows}
  securityContext: {windowsOptions: {runAsUserName: 'CORP\app', gmsaCredentialSpecName: app, hostProcess: false}}
- {os: {name: linux}, shareProcessNamespace: true, enableServiceLinks: false, hostIPC: true}
- initContainers:
    - {name: migrate, image: "app:1", command: [migrate]}
    - {name: proxy, image: "proxy:2", restartPolicy: Always, readinessProbe: {tcpSocket: {port: 15000}}}
- since: 35
  container:
    restartPolicy: Never
    restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [42]}}]
    env: [{name: KEY, valueFrom: {fileKeyRef: {volumeName: env, path: app.env, key: KEY}}}]
  volumes: [{name: env, emptyDir: {}}]
- containers: [{name: logs, image: "logs@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}]
  imagePullSecrets: [{name: registry}]
- nodeSelector: {kubernetes.io/os: linux}
  tolerations:
    - {key: dedicated, operator: Equal, value: shop, effect: NoSchedule}
    - {key: example.com/lost, operator: Exists, effect: NoExecute, tolerationSeconds: 60}
- affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{key: zone, operator: In, values: [a, b]}, {key: cores, operator: Gt, values: ["4"]}]
          - matchFields: [{key: metadata.name, operator: NotIn, values: [node-1]}]
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 10, preference: {matchExpressions: [{key: ssd, operator: Exists}]}}
- affinity:
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: zone, labelSelector: {matchLabels: {app: cache}}, namespaces: [cache], matchLabelKeys: [team]}
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm:
            topologyKey: kubernetes.io/hostname
            labelSelector: {matchExpressions: [{key: app, operator: In, values: [shop]}]}
            namespaceSelector: {matchLabels: {team: a}}
- topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, minDomains: 2, nodeTaintsPolicy: Honor}
    - maxSkew: 2
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector: {matchLabels: {app: shop}}
      matchLabelKeys: [pod-template-hash]
- dnsPolicy: None
  dnsConfig: {nameservers: [192.0.2.53], searches: [example.com], options: [{name: ndots, value: "2"}]}
  hostAliases: [{ip: 192.0.2.7, hostnames: [db.example.com]}]
- {hostname: shop, subdomain: shops, setHostnameAsFQDN: true, schedulerName: batch}
- {serviceAccountName: runner, automountServiceAccountToken: false, priorityClassName: high, runtimeClassName: sandbox}
- {readinessGates: [{conditionType: example.com/routed}], schedulingGates: [{name: example.com/quota}]}
- volumes:
    - {name: settings, configMap: {name: settings, defaultMode: 420, items: [{key: a, path: etc/a, mode: 256}]}}
    - {name: keys, secret: {secretName: keys, optional: true, items: [{key: tls.key, path: key}]}}
  container:
    volumeMounts:
      - {name: settings, mountPath: /etc/app, subPath: etc}
      - {name: keys, mountPath: /etc/keys, readOnly: true, recursiveReadOnly: IfPossible}
- volumes:
    - {name: scratch, emptyDir: {medium: Memory, sizeLimit: 1Gi}}
    - {name: host, hostPath: {path: /var/log, type: Directory}}
  container:
    volumeMounts:
      - {name: scratch, mountPath: /tmp, subPathExpr: "$(POD)"}
      - {name: host, mountPath: /host, mountPropagation: HostToContainer}
- volumes:
    - {name: disk, persistentVolumeClaim: {claimName: disk}}
    - name: cache
      ephemeral:
        volumeClaimTemplate:
          metadata: {labels: {use: cache}}
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  container: {volumeDevices: [{name: disk, devicePath: /dev/xvda}], volumeMounts: [{name: cache, mountPath: /cache}]}
- volumes:
    - name: all
      projected:
        defaultMode: 288
        sources:
          - serviceAccountToken: {audience: vault, expirationSeconds: 3600, path: token}
          - configMap: {name: settings, items: [{key: a, path: a}]}
          - secret: {name: keys, items: [{key: b, path: b}]}
          - downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}
- volumes:
    - name: info
      downwardAPI:
        items:
          - {path: labels, fieldRef: {fieldPath: metadata.labels}, mode: 256}
          - {path: cpu, resourceFieldRef: {containerName: app, resource: limits.cpu}}
    - {name: vault, csi: {driver: secrets.example.com, volumeAttributes: {a: b}, nodePublishSecretRef: {name: keys}}}
    - {name: share, nfs: {server: nfs.example.com, path: /exports}}
- since: 35
  hostnameOverride: shop.example.com
  volumes: [{name: model, image: {reference: "model:1", pullPolicy: IfNotPresent}}]
- volumes:
    - {name: iscsi, iscsi: {targetPortal: "192.0.2.1:3260", iqn: "iqn.2001-04.com.example:disk", lun: 0}}
    - {name: fc, fc: {targetWWNs: [500a0982991b8dc5], lun: 1}}
    - {name: rbd, rbd: {monitors: ["192.0.2.2:6789"], image: disk}}
    - {name: ceph, cephfs: {monitors: ["192.0.2.2:6789"]}}
    - {name: gluster, glusterfs: {endpoints: gluster, path: shop}}
    - {name: flex, flexVolume: {driver: example.com/lvm, options: {size: 1g}}}
    - {name: git, gitRepo: {repository: shop.git, directory: src}}
- volumes:
    - {name: ebs, awsElasticBlockStore: {volumeID: vol-1, partition: 1}}
    - {name: gce, gcePersistentDisk: {pdName: disk}}
    - {name: azure-disk, azureDisk: {diskName: disk, diskURI: /subscriptions/a/disks/disk, kind: Managed}}
    - {name: azure-file, azureFile: {secretName: keys, shareName: shop}}
    - {name: cinder, cinder: {volumeID: a1, secretRef: {name: keys}}}
    - {name: vsphere, vsphereVolume: {volumePath: "[store] disk.vmdk"}}
    - {name: portworx, portworxVolume: {volumeID: px}}
- volumes:
    - {name: flocker, flocker: {datasetName: shop}}
    - {name: quobyte, quobyte: {registry: "registry.example.com:7861", volume: shop}}
    - {name: photon, photonPersistentDisk: {pdID: a1}}
    - {name: scaleio, scaleIO: {gateway: "https://127.0.0.1:1", system: a, volumeName: shop, secretRef: {name: keys}}}
    - {name: storageos, storageos: {volumeName: shop, volumeNamespace: prod}}
