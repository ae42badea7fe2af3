{{- if include "presync.admissionMode" . }}
{{- $name := include "presync.webhookName" . | quote }}
{{- $fullname := include "presync.fullname" . }}
{{- $certManager := .Values.argocd.admission.tls.certManager -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels:
    {{- include "presync.labels" . | nindent 4 }}
webhooks:
  - name: sync.argocd.presync
    {{- include "presync.webhook" . | nindent 4 }}
    rules:
      - {apiGroups: [argoproj.io], apiVersions: [v1alpha1], resources: [applications], operations: [CREATE, UPDATE], scope: Namespaced}
    matchConditions:
      - name: starts-or-redirects-a-sync
        expression: >-
          has(object.operation) &&
          (oldObject == null || !has(oldObject.operation) || oldObject.operation != object.operation ||
            object.operation.?sync.?prune.orValue(false) && (oldObject.spec.?destination != object.spec.?destination ||
              !has(object.operation.sync.source) && !has(object.operation.sync.sources) &&
              {{ include "presync.origins" "oldObject" }} !=
              {{ include "presync.origins" "object" }}))
      {{- include "presync.appConditions" (list . "object") | nindent 6 }}
  - name: deletion.argocd.presync
    {{- include "presync.webhook" . | nindent 4 }}
    rules:
      - {apiGroups: [argoproj.io], apiVersions: [v1alpha1], resources: [applications], operations: [DELETE], scope: Namespaced}
    matchConditions:
      - name: by-an-application-set
        expression: request.userInfo.username.matches("^system:serviceaccount:[^:]+:.*applicationset-controller$")
      - name: cascades
        expression: >-
          oldObject.metadata.?finalizers.orValue([]).exists(each, each.startsWith("resources-finalizer.argocd.argoproj.io"))
      {{- include "presync.appConditions" (list . "oldObject") | nindent 6 }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "%s:admission" (include "presync.qualifiedName" .) | quote }}
  labels:
    {{- include "presync.labels" . | nindent 4 }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ printf "%s:admission" (include "presync.qualifiedName" .) | quote }}
  labels:
    {{- include "presync.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ printf "%s:admission" (include "presync.qualifiedName" .) | quote }}
subjects:
  {{- include "presync.subjects" . | nindent 2 }}
{{- end }}
{{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
---
# The right to patch a webhook would else let presync have any object sent to it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "presync.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [validatingwebhookconfigurations]
        resourceNames: [{{ $name }}]
        operations: [UPDATE]
  matchConditions:
    - name: by-presync
      expression: request.userInfo.username == {{ printf "system:serviceaccount:%s:%s" .Release.Namespace (include "presync.accountName" .) | quote }}
  validations:
    - message: presync may change only the path and the caBundle of its webhooks
      expression: >-
        object.webhooks.size() == oldObject.webhooks.size() &&
        object.webhooks.all(now, oldObject.webhooks.exists(was,
          {{- range list "rules" "matchConditions" "matchPolicy" "objectSelector" "namespaceSelector" "failurePolicy" "sideEffects" "timeoutSeconds" "clientConfig.?url" "clientConfig.?service.?name" "clientConfig.?service.?namespace" "clientConfig.?service.?port" }}
          now.?{{ . }} == was.?{{ . }} &&
          {{- end }}
          now.name == was.name))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "presync.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
{{- if $certManager.enabled }}
{{- if not $certManager.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "presync.metadata" (dict "root" .) | nindent 2 }}
spec:
  selfSigned: {}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "presync.metadata" (dict "root" .) | nindent 2 }}
spec:
  secretName: {{ include "presync.webhookSecret" . | quote }}
  dnsNames:
    - {{ printf "%s.%s.svc" $fullname .Release.Namespace | quote }}
  usages: [digital signature, key encipherment, server auth]
  issuerRef:
    {{- $certManager.issuerRef | default (dict "kind" "Issuer" "name" $fullname) | toYaml | nindent 4 }}
{{- end }}
{{- end }}
