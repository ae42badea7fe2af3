"""Gates: how presync holds an engine's sync until there is a verdict."""
