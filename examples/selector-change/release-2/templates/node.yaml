apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}-node
  labels:
    {{- include "shop.appLabels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "shop.appLabels" . | nindent 6 }}
      app.kubernetes.io/component: node
  template:
    metadata:
      labels:
        {{- include "shop.appLabels" . | nindent 8 }}
        app.kubernetes.io/component: node
    spec:
      containers:
        - name: node
          image: {{ .Values.image }}
          args: [node]
