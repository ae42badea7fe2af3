"""The config-management plugin: renders as Argo CD would, and adds the hook."""
