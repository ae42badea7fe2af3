"""The Applications that an ApplicationSet generates, as its controller works them out."""
