logLevel: info

reloader:
  enabled: true
  # Replaces the default, `auto`, whole. It looks like "reload for ConfigMaps only", and reloads
  # nothing: no workload reads `match`, and there is no such key as `search-cm-only`.
  annotations:
    reloader.stakater.com/match: "true"
    reloader.stakater.com/search-cm-only: "true"
