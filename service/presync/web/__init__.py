"""The HTTP service: its API, pages and metrics."""
