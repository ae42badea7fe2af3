"""The validating webhook on Applications, which holds a sync before Argo CD has started it."""
