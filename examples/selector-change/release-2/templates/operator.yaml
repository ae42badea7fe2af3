apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-operator
  labels:
    {{- include "shop.appLabels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "shop.appLabels" . | nindent 6 }}
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        {{- include "shop.appLabels" . | nindent 8 }}
        app.kubernetes.io/component: operator
    spec:
      containers:
        - name: operator
          image: {{ .Values.image }}
          args: [operator]
