apiVersion: v1
kind: Secret
metadata:
  name: encrypted
stringData:
  password: hidden-by-sops
