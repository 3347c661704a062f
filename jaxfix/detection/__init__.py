"""Describe a machine: by looking at this one, or from a machine file."""
