"""The PreSync hook: its Pod, its command and its identity."""
