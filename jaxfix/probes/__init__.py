"""Programs run in child processes. Each uses the standard library alone and runs on Python 3.7."""
