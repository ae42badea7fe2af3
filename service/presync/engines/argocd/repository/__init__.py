"""The Applications and ApplicationSets of a repository, from its files alone."""
