"""The ways in which a manifest is merged into a live object. None of them changes its input."""
