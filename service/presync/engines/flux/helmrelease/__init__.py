"""What helm-controller does with a HelmRelease."""
