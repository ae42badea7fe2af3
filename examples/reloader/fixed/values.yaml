logLevel: info

reloader:
  enabled: true
  # For workloads only. Replaces the default, `auto`, whole. This one reloads for ConfigMaps only.
  annotations:
    configmap.reloader.stakater.com/auto: "true"
