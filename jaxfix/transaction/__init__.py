"""Change an environment so that the change can be undone."""
