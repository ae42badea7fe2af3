apiVersion: v1
kind: ConfigMap
metadata:
  name: test
  annotations:
    helm.sh/hook: test
