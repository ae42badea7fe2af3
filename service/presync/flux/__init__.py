"""The door for Flux: render a revision as its controllers would, and pin the source when it passes."""
