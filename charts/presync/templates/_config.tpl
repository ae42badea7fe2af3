{{/* What the chart's own switches say in presync.yaml. */}}
{{- define "presync.derivedConfig" -}}
{{- with .Values.argocd }}
{{- if include "presync.withArgocd" $ }}
argocd:
  namespace: {{ quote .namespace }}
  url: {{ .url | default (printf "https://argocd-server.%s.svc" .namespace) | quote }}
  {{- if .ca }}
  caFile: /etc/presync/argocd-ca.pem
  {{- end }}
  {{- if .pinnedCertificate }}
  pinnedCertificateFile: /etc/presync/argocd-pinned.pem
  {{- end }}
  {{- with .serverName }}
  serverName: {{ quote . }}
  {{- end }}
  {{- with include "presync.admissionMode" $ }}
  admission:
    mode: {{ . }}
    bind: ":{{ int $.Values.argocd.admission.port }}"
    webhookConfiguration: {{ include "presync.webhookName" $ | quote }}
    {{- if include "presync.webhookSecret" $ }}
    certFile: /etc/presync-admission/tls.crt
    keyFile: /etc/presync-admission/tls.key
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
flux:
  {{- if .Values.flux.enabled }}
  controllerNamespace: {{ quote .Values.flux.namespace }}
  {{- else }}
  pollSeconds: 0
  {{- end }}
{{- if .Values.dryRun.enabled }}
state:
  confirm: true
  dryRunAccount: {{ printf "%s/%s" .Release.Namespace (include "presync.dryRunName" .) | quote }}
{{- end }}
clusters:
  {{- range $index, $cluster := .Values.clusters }}
  - kubeconfig: /etc/presync-clusters/{{ $index }}/{{ $cluster.key | default "kubeconfig" }}
    {{- pick $cluster "name" "server" "context" | toYaml | nindent 4 }}
  {{- end }}
{{- end -}}

{{/* presync.yaml: `config` laid over the above. Only fresh copies are written to. */}}
{{- define "presync.config" -}}
{{- $derived := include "presync.derivedConfig" . | fromYaml -}}
{{- $given := deepCopy (.Values.config | default dict) -}}
{{- $clusters := concat ($derived.clusters | default list) ($given.clusters | default list) -}}
{{- $config := mergeOverwrite (dict) (omit $derived "clusters") $given -}}
{{- if $clusters -}}
{{- $_ := set $config "clusters" $clusters -}}
{{- end -}}
{{- if include "presync.admissionMode" . -}}
{{- $exempt := concat .Values.argocd.admission.exempt ($config.argocd.exempt | default list) | uniq -}}
{{- $_ := set $config.argocd "exempt" $exempt -}}
{{- end -}}
{{- toYaml $config -}}
{{- end -}}
