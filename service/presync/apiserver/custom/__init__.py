"""What the API server does with custom resources, going by their CRD."""
