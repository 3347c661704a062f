"""The command layer: the only code that prints."""
