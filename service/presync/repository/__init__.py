"""`presync plan`: every app of a repository that a change touches, judged together."""
