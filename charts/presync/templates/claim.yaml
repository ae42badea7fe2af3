{{- $volume := .Values.persistence }}
{{- if and (eq .Values.database "sqlite") $volume.enabled (not $volume.existingClaim) }}
{{- $kept := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "presync.metadata" (dict "root" . "annotations" $kept) | nindent 2 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with $volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ quote $volume.size }}
{{- end }}
