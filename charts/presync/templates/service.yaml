apiVersion: v1
kind: Service
metadata:
  {{- include "presync.metadata" (dict "root" . "annotations" .Values.service.annotations) | nindent 2 }}
spec:
  selector:
    {{- include "presync.selectorLabels" . | nindent 4 }}
  ports:
    - name: http
      port: {{ int .Values.service.port }}
      targetPort: http
    {{- if include "presync.admissionMode" . }}
    - name: admission
      port: {{ int .Values.argocd.admission.port }}
      targetPort: admission
    {{- end }}
