"""Carry out a plan, or leave the environment as it was."""
