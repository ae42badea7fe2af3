not: a manifest, and never read
