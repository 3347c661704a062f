"""Helpers that know nothing of JAX and touch nothing outside the process."""
