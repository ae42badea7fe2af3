"""The gate for Flux, which pins a source to the last revision that passed."""
