"""Engine models: what kubectl, Helm, Argo CD and Flux render, and how they apply it."""
