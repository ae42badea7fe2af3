"""What Flux's controllers render for one revision of a source, and how they apply that."""
