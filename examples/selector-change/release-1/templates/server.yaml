apiVersion: apps/v1
kind: {{ .Values.server.kind }}
metadata:
  name: {{ .Release.Name }}-server
  labels:
    {{- include "shop.appLabels" . | nindent 4 }}
spec:
  replicas: {{ .Values.server.replicas }}
  {{- if eq .Values.server.kind "StatefulSet" }}
  serviceName: {{ .Release.Name }}-server
  {{- end }}
  selector:
    matchLabels:
      {{- include "shop.appLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "shop.appLabels" . | nindent 8 }}
        app.kubernetes.io/component: server
    spec:
      containers:
        - name: server
          image: {{ .Values.image }}
          args: [server]
          ports:
            - name: http
              containerPort: 8080
