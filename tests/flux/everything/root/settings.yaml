apiVersion: v1
kind: Namespace
metadata:
  name: everything-apps
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: everything
data:
  region: eu-west-1
  replicas: "9"
  empty: ""
  path: |
    a/b/
    c.tar.gz
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: values
  namespace: everything
data:
  values.yaml: |
    shared: {fromFile: 1, contested: file}
    list: [1, 2]
    yes_is_true: yes
  number: "42"
  quoted: '"42"'
  items: "{a,b}"
  verbatim: "a,b=[c]"
