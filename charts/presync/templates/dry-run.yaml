{{- if .Values.dryRun.enabled }}
{{- if semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- fail "dryRun.enabled needs Kubernetes 1.30 or later, since its guard is a ValidatingAdmissionPolicy" }}
{{- end }}
{{- if not .Values.rbac.create }}
{{- fail "dryRun.enabled needs rbac.create" }}
{{- end }}
{{- $name := include "presync.dryRunName" . }}
{{- $guard := printf "%s.%s" .Release.Namespace $name }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" $name "namespace" .Release.Namespace) -}}
# No Pod runs as this account, and it has no token: presync impersonates it.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "presync.metadata" (dict "root" . "name" $name) | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "presync.metadata" (dict "root" . "name" (print $name "-impersonate")) | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [{{ quote $name }}]
    verbs: [impersonate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "presync.metadata" (dict "root" . "name" (print $name "-impersonate")) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ print $name "-impersonate" | quote }}
subjects:
  {{- include "presync.subjects" . | nindent 2 }}
---
# The guard. presync compares it with what it expects, and sends no dry run if it has been changed.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ quote $guard }}
  labels:
    {{- include "presync.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: ["*"]
        apiVersions: ["*"]
        operations: ["*"]
        resources: ["*/*"]
  matchConditions:
    - name: is-the-dry-run-account
      expression: {{ printf "has(request.userInfo.username) && request.userInfo.username == 'system:serviceaccount:%s:%s'" .Release.Namespace $name | quote }}
  validations:
    - expression: request.dryRun == true
      message: this account may only dry-run
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ quote $guard }}
  labels:
    {{- include "presync.labels" . | nindent 4 }}
spec:
  policyName: {{ quote $guard }}
  validationActions: [Deny]
---
# A request reaches the guard only once RBAC has passed it, so trying the guard takes one right.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "presync.metadata" (dict "root" . "name" (print $name "-proof")) | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "presync.metadata" (dict "root" . "name" (print $name "-proof")) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ print $name "-proof" | quote }}
subjects:
  {{- toYaml $subjects | nindent 2 }}
{{- if .Values.dryRun.grant }}
{{- $qualified := printf "%s:%s" .Release.Namespace $name }}
---
# A dry-run patch returns the object, so presync may read every kind here already.
# No policy judges admissionregistration.k8s.io, which is therefore left out, as are subresources.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $qualified }}
  labels:
    {{- include "presync.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources:
      - configmaps
      - endpoints
      - limitranges
      - namespaces
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - podtemplates
      - replicationcontrollers
      - resourcequotas
      - serviceaccounts
      - services
      {{- if .Values.rbac.readSecrets }}
      - secrets
      {{- end }}
    verbs: [create, patch]
  {{- range $group, $resources := dict
    "apiextensions.k8s.io" (list "customresourcedefinitions")
    "apps" (list "daemonsets" "deployments" "replicasets" "statefulsets")
    "autoscaling" (list "horizontalpodautoscalers")
    "batch" (list "cronjobs" "jobs")
    "discovery.k8s.io" (list "endpointslices")
    "networking.k8s.io" (list "ingressclasses" "ingresses" "networkpolicies")
    "node.k8s.io" (list "runtimeclasses")
    "policy" (list "poddisruptionbudgets")
    "rbac.authorization.k8s.io" (list "clusterrolebindings" "clusterroles" "rolebindings" "roles")
    "scheduling.k8s.io" (list "priorityclasses")
    "storage.k8s.io" (list "csidrivers" "storageclasses")
  }}
  - apiGroups: [{{ $group }}]
    resources: {{ toJson $resources }}
    verbs: [create, patch]
  {{- end }}
  {{- range .Values.dryRun.extraKinds }}
  - apiGroups: {{ toJson .apiGroups }}
    resources: {{ toJson .resources }}
    verbs: [create, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $qualified }}
  labels:
    {{- include "presync.labels" . | nindent 4 }}
  annotations:
    # Argo CD applies this after the guard, and prunes it before.
    argocd.argoproj.io/sync-wave: "1"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ quote $qualified }}
subjects:
  {{- toYaml $subjects | nindent 2 }}
{{- end }}
{{- end }}
