{{- $app := required "set the parameter app to $ARGOCD_APP_NAME" .Values.app | toString -}}
apiVersion: v1
kind: Pod
metadata:
  name: {{ printf "presync-%s" $app | replace "_" "-" | trunc 253 | trimAll "-." | quote }}
  {{- with .Values.namespace }}
  namespace: {{ quote . }}
  {{- end }}
  # A mesh's proxy would keep the Pod running, and the sync waiting, for ever.
  labels:
    presync/hook: argocd
    sidecar.istio.io/inject: "false"
    istio.io/dataplane-mode: none
    kuma.io/sidecar-injection: disabled
    {{- with omit .Values.labels "presync/hook" "sidecar.istio.io/inject" "istio.io/dataplane-mode" "kuma.io/sidecar-injection" }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  annotations:
    argocd.argoproj.io/hook: PreSync
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation
    argocd.argoproj.io/sync-wave: "-1000000"
    argocd.argoproj.io/sync-options: ServerSideApply=false
    sidecar.istio.io/inject: "false"
    linkerd.io/inject: disabled
    consul.hashicorp.com/connect-inject: "false"
spec:
  restartPolicy: Never
  activeDeadlineSeconds: 600
  serviceAccountName: default
  automountServiceAccountToken: false
  enableServiceLinks: false
  nodeSelector:
    {{- merge (dict) .Values.nodeSelector (dict "kubernetes.io/os" "linux") | toYaml | nindent 4 }}
  {{- range $field := list "tolerations" "imagePullSecrets" }}
  {{- with index $.Values $field }}
  {{- dict $field . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  # Never Ready, so no Service sends it traffic, whichever labels it is given.
  readinessGates:
    - conditionType: presync/never
  securityContext:
    runAsNonRoot: true
    seccompProfile:
      type: RuntimeDefault
  containers:
    - name: presync
      image: {{ .Values.image | default (printf "presync:%s" .Chart.AppVersion) | quote }}
      command: [presync, argocd, hook]
      env:
        - name: PRESYNC_URL
          value: {{ quote .Values.url }}
        - name: PRESYNC_ARGOCD_APP
          value: {{ quote $app }}
        - name: PRESYNC_TOKEN_FILE
          value: /var/run/secrets/presync/token
        - name: PRESYNC_TERMINATION_LOG
          value: /dev/termination-log
        {{- with .Values.ca }}
        - name: PRESYNC_CA
          value: {{ quote . }}
        {{- end }}
        {{- if not (kindIs "invalid" .Values.waitSeconds) }}
        - name: PRESYNC_ARGOCD_HOOK_WAIT_SECONDS
          value: {{ int .Values.waitSeconds | quote }}
        {{- end }}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: FallbackToLogsOnError
      resources:
        {{- with .Values.resources }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        requests: {cpu: 50m, memory: 64Mi}
        limits: {cpu: 500m, memory: 128Mi}
        {{- end }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      volumeMounts:
        - name: token
          mountPath: /var/run/secrets/presync
          readOnly: true
  volumes:
    - name: token
      projected:
        sources:
          - serviceAccountToken:
              audience: presync
              expirationSeconds: 600
              path: token
