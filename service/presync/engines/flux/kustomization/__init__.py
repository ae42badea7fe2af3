"""What kustomize-controller does with a Kustomization."""
