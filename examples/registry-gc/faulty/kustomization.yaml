resources:
  - server.yaml
  - collector.yaml
configMapGenerator:
  - name: registry
    files:
      - config.yml
