apiVersion: v1
kind: ConfigMapList
items: null
