"""Reads Go templates without running them."""
