"""Settings: one module for each section of `presync.yaml`."""
