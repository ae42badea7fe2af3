"""The Kustomizations and HelmReleases of a repository, from its files alone."""
