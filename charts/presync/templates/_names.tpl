{{- define "presync.fullname" -}}
{{- $derived := contains "presync" .Release.Name | ternary .Release.Name (printf "%s-presync" .Release.Name) -}}
{{- .Values.fullnameOverride | default $derived | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{/* For objects outside the release's namespace, where two releases of one name could meet. */}}
{{- define "presync.qualifiedName" -}}
{{- printf "%s:%s" .Release.Namespace (include "presync.fullname" .) -}}
{{- end -}}

{{- define "presync.secretName" -}}
{{- .Values.secretName | default (include "presync.fullname" .) -}}
{{- end -}}

{{- define "presync.accountName" -}}
{{- .Values.serviceAccount.name | default (include "presync.fullname" .) -}}
{{- end -}}

{{- define "presync.dryRunName" -}}
{{- printf "%s-dry-run" (include "presync.fullname" .) -}}
{{- end -}}

{{/* The component keeps these from selecting a hook's Pod, or any other that a later version adds. */}}
{{- define "presync.selectorLabels" -}}
app.kubernetes.io/name: presync
app.kubernetes.io/instance: {{ quote .Release.Name }}
app.kubernetes.io/component: service
{{- end -}}

{{- define "presync.labels" -}}
{{ include "presync.selectorLabels" . }}
app.kubernetes.io/version: {{ quote .Chart.AppVersion }}
app.kubernetes.io/managed-by: {{ quote .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | trimSuffix "-" | quote }}
{{- end -}}

{{/* Takes the root, and optionally a name, further labels and annotations. */}}
{{- define "presync.metadata" -}}
name: {{ .name | default (include "presync.fullname" .root) | quote }}
namespace: {{ quote .root.Release.Namespace }}
labels:
  {{- merge (include "presync.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 2 }}
{{- with .annotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{/* "true" on OpenShift, and else empty. */}}
{{- define "presync.onOpenshift" -}}
{{- $choice := toString .Values.openshift -}}
{{- if or (eq $choice "true") (and (ne $choice "false") (.Capabilities.APIVersions.Has "security.openshift.io/v1")) -}}
true
{{- end -}}
{{- end -}}

{{/* OpenShift gives each namespace a range of ids, and refuses the image's own. One that was chosen stays. */}}
{{- define "presync.podSecurityContext" -}}
{{- $context := .Values.podSecurityContext | default dict -}}
{{- if include "presync.onOpenshift" . -}}
{{- range $id := list "runAsUser" "runAsGroup" "fsGroup" -}}
{{- if eq (get $context $id | int) 65532 -}}
{{- $context = omit $context $id -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- toYaml $context -}}
{{- end -}}

{{- define "presync.subjects" -}}
- kind: ServiceAccount
  name: {{ include "presync.accountName" . | quote }}
  namespace: {{ quote .Release.Namespace }}
{{- end -}}
