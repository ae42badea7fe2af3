"""A Helm chart in memory, and the renders that presync makes of it."""
