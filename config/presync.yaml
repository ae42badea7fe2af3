# presync's settings, with their defaults. Pass the file with --config or PRESYNC_CONFIG.
# An unknown key is an error. docs/configuration.md explains each section.

# How long one whole verdict may take. Past it, reads and renders are cancelled, and it is `error`.
checkSeconds: 120

# Change a rule's severity. rule, app and namespace are globs, and the last match wins.
severities:
#  - rule: selector-overlap
#    namespace: sandbox-*
#    severity: warn

# Lower a finding to a note until a date.
waivers:
#  - rule: budget-overlap
#    app: shop
#    kind: PodDisruptionBudget
#    name: shop-*
#    reason: the budgets are being merged
#    expires: 2027-03-31

gate:
  # What Argo CD's and Flux's gates do when presync has no render or no state: block or allow.
  onError: block
  # Honour the presync/ignore annotation at those gates. Anyone who can commit can set it.
  allowIgnoreAnnotation: false

render:
  # Use the Helm major version that your engine does.
  helm: helm
  kustomize: kustomize
  # Hosts that remote bases and missing chart dependencies may come from.
  allowedHosts: []

state:
  # Kinds that presync is not meant to read. Any other forbidden kind makes the decision at least warn.
  expectForbidden: [Secret]
  # The API server's --service-node-port-range, which presync cannot read.
  nodePortRange: 30000-32767
  timeoutSeconds: 20
  pageSize: 500
  # Also ask the API server by dry run. That needs the rights to create and patch.
  confirm: false
  # NAMESPACE/NAME of a service account that can only dry-run, to send them as. The chart can make one.
  dryRunAccount: ""

# Destinations other than the cluster that presync runs in.
clusters:
#  - name: east
#    server: https://east.example.com:6443
#    kubeconfig: /etc/presync/clusters/east

# These sections are described in docs/service.md, docs/argocd.md, docs/flux.md and docs/rules.md.
service:
argocd:
flux:
reloader:
