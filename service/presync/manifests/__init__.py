"""Manifests and their sources, and YAML as Kubernetes reads it."""
