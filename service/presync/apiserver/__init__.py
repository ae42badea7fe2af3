"""A model of the API server: what it answers to a write, worked out without asking it."""
