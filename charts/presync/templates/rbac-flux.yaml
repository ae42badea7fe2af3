{{- $flux := .Values.flux }}
{{- $namespaces := $flux.scratchNamespaces | default list }}
{{- range $flux.gatedSources }}
{{- $namespaces = append $namespaces .namespace }}
{{- end }}
{{- if and $namespaces (not $flux.enabled) }}
{{- fail "flux.gatedSources and flux.scratchNamespaces need flux.enabled" }}
{{- end }}
{{- if .Values.rbac.create }}
{{- if $flux.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "presync.qualifiedName" . }}-flux
  labels:
    {{- include "presync.labels" . | nindent 4 }}
rules:
  - apiGroups: [source.extensions.fluxcd.io]
    resources: [artifactgenerators]
    verbs: [get, list]
  - apiGroups: [fluxcd.controlplane.io]
    resources: [resourcesetinputproviders, resourcesets]
    verbs: [get, list]
  {{- if not $flux.scratchNamespaces }}
  # A source often lives in its app's namespace, beside its credentials.
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories, helmcharts, helmrepositories, ocirepositories]
    verbs: [create, delete]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "presync.qualifiedName" . }}-flux
  labels:
    {{- include "presync.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "presync.qualifiedName" . }}-flux
subjects:
  {{- include "presync.subjects" . | nindent 2 }}
{{- end }}
{{- range $namespace := uniq $namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "presync.qualifiedName" $ | quote }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "presync.labels" $ | nindent 4 }}
rules:
  {{- range $flux.gatedSources }}
  {{- if eq .namespace $namespace }}
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [{{ eq .kind "GitRepository" | ternary "gitrepositories" "ocirepositories" }}]
    resourceNames: [{{ quote .name }}]
    verbs: [patch]
  {{- end }}
  {{- end }}
  {{- if has $namespace ($flux.scratchNamespaces | default list) }}
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories, helmcharts, helmrepositories, ocirepositories]
    verbs: [create, delete]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "presync.qualifiedName" $ | quote }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "presync.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "presync.qualifiedName" $ | quote }}
subjects:
  {{- include "presync.subjects" $ | nindent 2 }}
{{- end }}
{{- end }}
