"""What the sync will do to each object, and what the API server will answer."""
