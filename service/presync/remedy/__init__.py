"""Ordered steps that get a sync past a finding."""
