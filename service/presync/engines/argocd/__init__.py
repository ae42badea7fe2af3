"""What Argo CD renders for an Application, and how it syncs that."""
