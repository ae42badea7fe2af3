"""The ResourceQuota plugin: what an object uses, which quotas cover it, and how much room they have."""
