{{- $sqlite := eq .Values.database "sqlite" }}
{{- if and $sqlite (gt (int .Values.replicas) 1) }}
{{- fail "more than one replica needs database: postgresql, since replicas cannot share SQLite" }}
{{- end }}
{{- $annotations := dict }}
{{- if .Values.reloader.enabled }}
{{- $annotations = .Values.reloader.annotations | default (dict "reloader.stakater.com/auto" "true") }}
{{- end }}
{{- $image := .Values.image }}
{{- $version := empty $image.digest | ternary (printf ":%s" ($image.tag | default .Chart.AppVersion)) (printf "@%s" $image.digest) }}
{{- $secret := include "presync.secretName" . | quote -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "presync.metadata" (dict "root" . "annotations" $annotations) | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    {{- if and $sqlite .Values.persistence.enabled }}
    # The volume serves one Pod at a time.
    type: Recreate
    {{- else }}
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    {{- end }}
  selector:
    matchLabels:
      {{- include "presync.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "presync.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        checksum/config: {{ print (include "presync.config" .) .Values.argocd.ca .Values.argocd.pinnedCertificate | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "presync.accountName" . | quote }}
      automountServiceAccountToken: true
      # The Service's links would be PRESYNC_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ ((.Values.config).service).shutdownSeconds | default 25 | int | add 15 }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with index $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not $sqlite }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "presync.selectorLabels" . | nindent 14 }}
      {{- end }}
      securityContext:
        {{- include "presync.podSecurityContext" . | nindent 8 }}
      containers:
        - name: presync
          image: {{ print $image.repository $version | quote }}
          imagePullPolicy: {{ $image.pullPolicy }}
          args: [serve, "--bind=:8080", --config=/etc/presync/presync.yaml]
          env:
            - name: PRESYNC_STATE_DIR
              value: /var/lib/presync
            # For `presync doctor` in this container.
            - name: PRESYNC_CONFIG
              value: /etc/presync/presync.yaml
            - name: PRESYNC_MEMORY_LIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
            - name: PRESYNC_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ $secret }}, key: token}
            {{- if .Values.flux.enabled }}
            - name: PRESYNC_FLUX_HMAC_KEY
              valueFrom:
                secretKeyRef: {name: {{ $secret }}, key: flux-hmac-key, optional: true}
            {{- end }}
            {{- if include "presync.withArgocd" . }}
            - name: PRESYNC_ARGOCD_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ $secret }}, key: argocd-token, optional: true}
            {{- end }}
            {{- if include "presync.admissionMode" . }}
            - name: PRESYNC_ARGOCD_ADMISSION_KEY
              valueFrom:
                secretKeyRef: {name: {{ $secret }}, key: argocd-admission-key, optional: true}
            {{- end }}
            {{- if not $sqlite }}
            - name: PRESYNC_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: {{ $secret }}, key: database-url}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: 8080
            {{- if include "presync.admissionMode" . }}
            - name: admission
              containerPort: {{ int .Values.argocd.admission.port }}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          # Patient, because a restart in the middle of large checks would only bring them back.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          {{- if not $sqlite }}
          lifecycle:
            # Goes on answering until the Service has stopped sending requests here.
            preStop:
              exec:
                command: [sleep, "5"]
          {{- end }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/presync, readOnly: true}
            - {name: state, mountPath: /var/lib/presync}
            - {name: scratch, mountPath: /tmp}
            {{- if include "presync.webhookSecret" . }}
            - {name: admission, mountPath: /etc/presync-admission, readOnly: true}
            {{- end }}
            {{- range $index, $_ := .Values.clusters }}
            - {name: cluster-{{ $index }}, mountPath: /etc/presync-clusters/{{ $index }}, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "presync.fullname" . | quote }}
        - name: state
          {{- if and $sqlite .Values.persistence.enabled }}
          persistentVolumeClaim:
            claimName: {{ .Values.persistence.existingClaim | default (include "presync.fullname" .) | quote }}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - name: scratch
          emptyDir:
            sizeLimit: {{ quote .Values.scratchSize }}
        {{- with include "presync.webhookSecret" . }}
        - name: admission
          secret:
            secretName: {{ quote . }}
        {{- end }}
        {{- range $index, $cluster := .Values.clusters }}
        - name: cluster-{{ $index }}
          secret:
            secretName: {{ quote $cluster.secretName }}
            # One cluster's missing kubeconfig must not stop the checks of all the others.
            optional: true
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
