"""The gates for Argo CD: the PreSync hook and the config-management plugin."""
