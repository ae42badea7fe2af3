"""The API server's admission stage."""
