"""The plan: what a sync does to each object, and the cluster before and after it."""
