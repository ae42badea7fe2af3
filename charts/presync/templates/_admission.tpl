{{/* `report` or `gate`, and else empty. YAML reads a bare `off` as false. */}}
{{- define "presync.admissionMode" -}}
{{- if has .Values.argocd.admission.mode (list "report" "gate") -}}
{{- .Values.argocd.admission.mode -}}
{{- end -}}
{{- end -}}

{{/* "true" if presync works with Argo CD, and else empty. */}}
{{- define "presync.withArgocd" -}}
{{- if or .Values.argocd.enabled (include "presync.admissionMode" .) -}}
true
{{- end -}}
{{- end -}}

{{- define "presync.webhookName" -}}
{{- printf "%s.%s" (include "presync.fullname" .) .Release.Namespace -}}
{{- end -}}

{{/* The Secret with the webhook's certificate. Empty if presync makes its own. */}}
{{- define "presync.webhookSecret" -}}
{{- $tls := .Values.argocd.admission.tls -}}
{{- if include "presync.admissionMode" . -}}
{{- $tls.secretName | default (ternary (printf "%s-admission" (include "presync.fullname" .)) "" $tls.certManager.enabled) -}}
{{- end -}}
{{- end -}}

{{/* A list of globs, as a CEL string with the regular expression that matches any of them. */}}
{{- define "presync.anyGlob" -}}
{{- $each := list -}}
{{- range . -}}
{{- $each = append $each (regexQuoteMeta . | replace "\\*" ".*" | replace "\\?" "." | replace "\\[!" "[^" | replace "\\[" "[" | replace "\\]" "]") -}}
{{- end -}}
{{- printf "^(?:%s)$" (join "|" $each) | quote -}}
{{- end -}}

{{/* The CEL for where an Application's sources are. Takes the variable that holds it. */}}
{{- define "presync.origins" -}}
([{{ . }}.spec.?source.orValue({})] + {{ . }}.spec.?sources.orValue([])).map(each, [each.?repoURL, each.?path, each.?chart])
{{- end -}}

{{/* The CEL for which apps are checked. Takes the root, and the variable that holds the Application. */}}
{{- define "presync.appConditions" -}}
{{- $root := first . -}}
{{- $app := last . -}}
{{- $argocd := (include "presync.config" $root | fromYaml).argocd -}}
{{- $only := $root.Values.argocd.admission.only -}}
- name: not-presync-itself
  expression: >-
    !{{ $app }}.?status.?resources.orValue([]).exists(each,
      each.?kind.orValue("") == "ValidatingWebhookConfiguration" &&
      each.?name.orValue("") == {{ include "presync.webhookName" $root | quote }})
{{- with $argocd.exempt }}
- name: not-exempt
  expression: >-
    !(request.namespace == {{ quote $argocd.namespace }} ? request.name : request.namespace + "_" + request.name)
      .matches({{ include "presync.anyGlob" . }})
{{- end }}
{{- $ways := list }}
{{- with $only.projects }}
{{- $ways = append $ways (printf "%s.spec.?project.orValue('default').matches(%s)" $app (include "presync.anyGlob" .)) }}
{{- end }}
{{- with $only.namespaces }}
{{- $ways = append $ways (printf "request.namespace.matches(%s)" (include "presync.anyGlob" .)) }}
{{- end }}
{{- with $only.destinationNamespaces }}
{{- $ways = append $ways (printf "%s.spec.?destination[?'namespace'].orValue('').matches(%s)" $app (include "presync.anyGlob" .)) }}
{{- end }}
{{- range $key, $value := $only.labels }}
{{- $ways = append $ways (printf "%s.metadata.?labels[?%s] == optional.of(%s)" $app (quote $key) (quote $value)) }}
{{- end }}
{{- with $ways }}
- name: opted-in
  expression: {{ join " || " . | quote }}
{{- end }}
{{- end -}}

{{/* What both webhooks have. presync itself adds `path` and `caBundle`. */}}
{{- define "presync.webhook" -}}
{{- $gates := eq (include "presync.admissionMode" .) "gate" -}}
admissionReviewVersions: [v1]
sideEffects: NoneOnDryRun
failurePolicy: {{ ternary "Fail" "Ignore" $gates }}
timeoutSeconds: {{ ternary 30 1 $gates }}
clientConfig:
  service:
    namespace: {{ quote .Release.Namespace }}
    name: {{ include "presync.fullname" . | quote }}
    port: {{ int .Values.argocd.admission.port }}
objectSelector:
  matchExpressions:
    - {key: presync/break-glass, operator: NotIn, values: ["true"]}
{{- end -}}
