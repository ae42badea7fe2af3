removed: by a null
tier: default
