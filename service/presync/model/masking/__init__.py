"""Masking: everything that keeps a Secret's value out of what presync shows."""
