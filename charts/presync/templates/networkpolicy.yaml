{{/* Takes a namespace, a label and the values that it may have. */}}
{{- define "presync.peer" -}}
- namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: {{ first . | quote }}
  podSelector:
    matchExpressions:
      - {key: {{ index . 1 }}, operator: In, values: {{ slice . 2 | toJson }}}
{{- end -}}

{{- define "presync.egress" -}}
- ports:
    {{- range .ports }}
    - port: {{ int . }}
    {{- end }}
  {{- with .to }}
  to:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end -}}

{{- $policy := .Values.networkPolicy }}
{{- $argocd := .Values.argocd }}
{{- $flux := .Values.flux }}
{{- if $policy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "presync.metadata" (dict "root" .) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "presync.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - port: 8080
      from:
        - podSelector: {}
        {{- if $argocd.enabled }}
        {{- include "presync.peer" (list $argocd.namespace "app.kubernetes.io/name" "argocd-repo-server") | nindent 8 }}
        # A hook runs in its app's namespace.
        - namespaceSelector: {}
          podSelector:
            matchLabels:
              presync/hook: argocd
        {{- end }}
        {{- if $flux.enabled }}
        {{- include "presync.peer" (list $flux.namespace "app" "notification-controller") | nindent 8 }}
        {{- end }}
        {{- if and .Values.serviceMonitor.enabled $policy.prometheusFrom }}
        {{- toYaml $policy.prometheusFrom | nindent 8 }}
        {{- end }}
        {{- with $policy.extraFrom }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    {{- if include "presync.admissionMode" . }}
    - ports:
        - port: {{ int $argocd.admission.port }}
      {{- with $argocd.admission.from }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
  egress:
    # To any address, since a node's own DNS cache is no Pod.
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
    # A policy sees the port of the Pod behind a Service, and OpenShift's DNS has another.
    - ports:
        - {port: 5353, protocol: UDP}
        - {port: 5353, protocol: TCP}
      to:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: openshift-dns
    {{- include "presync.egress" $policy.apiServers | nindent 4 }}
    {{- if eq .Values.database "postgresql" }}
    {{- include "presync.egress" $policy.database | nindent 4 }}
    {{- end }}
    {{- if include "presync.withArgocd" . }}
    - ports:
        - port: 8080
      to:
        {{- include "presync.peer" (list $argocd.namespace "app.kubernetes.io/name" "argocd-server") | nindent 8 }}
    {{- end }}
    {{- if $flux.enabled }}
    - ports:
        - port: 9090
      to:
        # Sharded controllers have labels of their own.
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ quote $flux.namespace }}
    {{- end }}
    {{- with $policy.extraEgress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
