configMapGenerator:
  - name: from-subdirectory
    literals: ["region=${region}"]
