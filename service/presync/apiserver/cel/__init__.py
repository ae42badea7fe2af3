"""CEL as the API server evaluates it."""
