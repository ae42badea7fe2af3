"""YAML as Kubernetes reads it: go-yaml v2, then JSON."""
