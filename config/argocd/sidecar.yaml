# A strategic merge patch that adds the plugin to the Deployment argocd-repo-server.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: argocd-repo-server
spec:
  template:
    spec:
      containers:
        - name: presync
          image: presync:0.1.0
          command: [/var/run/argocd/argocd-cmp-server]
          env:
            - name: PRESYNC_URL
              value: http://presync.presync.svc:8080
            - name: PRESYNC_TOKEN
              valueFrom:
                # Optional, so that the repo server starts and renders whatever becomes of presync.
                secretKeyRef: {name: presync-plugin, key: token, optional: true}
            - name: PRESYNC_ARGOCD_GATE
              value: hook
            - name: PRESYNC_ARGOCD_HOOK_IMAGE
              value: presync:0.1.0
            # Whatever the hook needs in order to run must be able to sync without it.
            - name: PRESYNC_ARGOCD_EXEMPT
              value: presync,argocd,coredns
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 999
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: var-files, mountPath: /var/run/argocd}
            - {name: plugins, mountPath: /home/argocd/cmp-server/plugins}
            - {name: presync-plugin, mountPath: /home/argocd/cmp-server/config/plugin.yaml, subPath: plugin.yaml}
            - {name: presync-tmp, mountPath: /tmp}
      volumes:
        - name: presync-plugin
          configMap: {name: presync-plugin}
        - name: presync-tmp
          emptyDir: {}
