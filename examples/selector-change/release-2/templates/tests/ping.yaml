apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-ping
  labels:
    {{- include "shop.appLabels" . | nindent 4 }}
    app.kubernetes.io/component: test
  annotations:
    helm.sh/hook: test
spec:
  restartPolicy: Never
  containers:
    - name: ping
      image: {{ .Values.image }}
      args: [ping, "http://{{ .Release.Name }}-server"]
