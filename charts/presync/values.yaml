# docs/install.md explains these by task. An unknown key is an error.

# Only for the `condition` of a parent chart, as `presync.enabled`.
enabled: true

image:
  # Build the Dockerfile, push it, and name it here.
  repository: presync
  # The chart's appVersion by default.
  tag: ""
  # `sha256:…`. It wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The name of the release's objects. By default the release's, with `-presync` if it lacks that word.
fullnameOverride: ""

# A Secret that you create, named as the other objects are by default. Its keys:
#   token          the bearer token (required)
#   flux-hmac-key  the key of Flux's webhook
#   argocd-token   an Argo CD token that may get applications
#   argocd-admission-key  the key in the webhook's path (by default it follows from the token)
#   database-url   postgresql://… (required with that database)
secretName: ""

# presync.yaml, as docs/configuration.md describes it. A change restarts the Pods.
config: {}

# `sqlite` keeps the history on a volume. `postgresql` allows more than one replica.
database: sqlite
replicas: 1

# SQLite's volume. The claim outlives the release.
persistence:
  enabled: true
  size: 2Gi
  # The cluster's default class if empty.
  storageClass: ""
  existingClaim: ""

serviceAccount:
  create: true
  name: ""
  annotations: {}

rbac:
  create: true
  # Lets presync read every Secret. Helm's release records are Secrets, so HelmReleases need this.
  readSecrets: false
  # Custom kinds that your apps deploy, to get and list. Any other goes under `unchecked`, and warns.
  #   - apiGroups: [traefik.io]
  #     resources: [ingressroutes, middlewares]
  extraReads: []

# An account that can dry-run and nothing else, through which presync asks admission webhooks.
dryRun:
  # Makes the account and the policy that guards it, and sets config.state.confirm. Needs Kubernetes 1.30.
  enabled: false
  # Gives the account its rights. Set it in a later upgrade, once you have seen the guard work.
  grant: false
  # Custom kinds to read and to dry-run, each by its name.
  #   - apiGroups: [cert-manager.io]
  #     resources: [certificates]
  extraKinds: []

argocd:
  # For the hook and the plugin: lets presync read Applications, write Events and review hooks' tokens, and
  # opens the NetworkPolicy to them. Admission does not need it.
  enabled: false
  namespace: argocd
  # https://argocd-server.<namespace>.svc by default.
  url: ""
  # The PEM certificates that the URL is verified against, in place of the system's.
  ca: ""
  # The name that the certificate must bear, where that is not the URL's host.
  serverName: ""
  # The server's own PEM certificate, to accept whatever its names and dates. It wins over ca.
  pinnedCertificate: ""
  # A validating webhook on Applications. docs/argocd.md starts with it.
  admission:
    # `report` judges every sync and holds none. `gate` holds those that must not go on.
    mode: "off"
    # Globs of apps that are never checked, also with presync down. The app that deploys this chart is too.
    exempt: [argocd]
    # With any of these set, only the apps that match one entry are checked. All but labels are globs.
    only:
      projects: []
      # The Application's own.
      namespaces: []
      destinationNamespaces: []
      labels: {}
    # Of both the Service and the Pod. The API server must be able to reach it.
    port: 8443
    # The NetworkPolicy's peers for that port. With none it is open, since an API server is seldom a Pod.
    from: []
    # With neither of these, each replica makes and renews a certificate of its own.
    tls:
      # A kubernetes.io/tls Secret for <fullname>.<namespace>.svc.
      secretName: ""
      certManager:
        enabled: false
        # A self-signed Issuer by default.
        issuerRef: {}

flux:
  # Lets presync read Flux's objects and write Events, and opens the NetworkPolicy to Flux.
  enabled: false
  namespace: flux-system
  # The sources whose pin presync may move. The right to patch a source covers its URL too.
  #   - {kind: GitRepository, namespace: flux-system, name: apps}
  gatedSources: []
  # Where presync may create and delete the scratch sources through which it fetches a revision or chart.
  # Empty means every namespace.
  scratchNamespaces: []

# Other destinations, each with a kubeconfig in a Secret that you create.
#   - name: staging
#     server: https://staging.example.com:6443
#     secretName: presync-staging
#     key: kubeconfig
clusters: []

service:
  port: 8080
  annotations: {}

# For people, pipelines and other clusters' hooks. Add its controller to networkPolicy.extraFrom.
ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecretName: ""
  annotations: {}

networkPolicy:
  enabled: true
  # Peers that may call the service, besides its own namespace, the engines and Prometheus.
  extraFrom: []
  # Admitted while serviceMonitor.enabled is true.
  prometheusFrom:
    - namespaceSelector: {}
      podSelector:
        matchLabels:
          app.kubernetes.io/name: prometheus
  # Every destination's API server. With no peers, these ports are open to any address.
  apiServers:
    to: []
    ports: [443, 6443]
  # Used with `database: postgresql`.
  database:
    to: []
    ports: [5432]
  # Whole egress rules, as for the hosts in config.render.allowedHosts.
  extraEgress: []

# These two need the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
  # The Secret's key whose token Prometheus sends. Required once config.service.tokens is set.
  tokenKey: ""
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  # Replaces the default, `grafana_dashboard: "1"`, whole.
  labels: {}
  annotations: {}

reloader:
  # Has Stakater Reloader restart the Pods when a Secret that they use changes.
  enabled: false
  # For the Deployment. Replaces the default, `reloader.stakater.com/auto: "true"`, whole.
  annotations: {}

# Renders run in this container too. presync is told the memory limit, and admits only what fits.
resources:
  requests:
    cpu: 250m
    memory: 384Mi
  limits:
    memory: 2Gi
# The most that sources may take up in /tmp while they are checked.
scratchSize: 4Gi

# On OpenShift, the user and groups below are left to the cluster. `auto` goes by the APIs that it serves.
openshift: auto
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

extraEnv: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
