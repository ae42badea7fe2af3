---
apiVersion: v1
kind: ConfigMap
metadata:
  name: second
---
# nothing
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: third
