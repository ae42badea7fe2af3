"""Turns a source into objects, as the engine would."""
