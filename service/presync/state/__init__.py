"""What is in the destination now: a live cluster, saved files, Helm release records."""
