"""Argo CD's door: the service's routes, the config-management plugin and the PreSync hook."""
