{{- if .Values.serviceAccount.create }}
{{- $name := include "presync.accountName" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "presync.metadata" (dict "root" . "name" $name "annotations" .Values.serviceAccount.annotations) | nindent 2 }}
automountServiceAccountToken: false
{{- end }}
