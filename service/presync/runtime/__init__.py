"""The running service without HTTP: its history, metrics, check slots and background work."""
