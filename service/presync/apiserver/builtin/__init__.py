"""What the API server does with its built-in kinds: decode, default, prepare and validate."""
