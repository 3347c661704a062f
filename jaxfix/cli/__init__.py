"""The command line: the only code that reads arguments, and the only code that prints."""

from jaxfix.cli.app import main

__all__ = ["main"]
