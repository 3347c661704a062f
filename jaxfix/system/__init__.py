"""Files, child processes, signals and locks."""
