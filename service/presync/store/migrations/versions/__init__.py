"""One module for each schema revision. A released one never changes."""
