"""The rules: functions from a plan to findings, each beside its manual entry."""
