"""Run pip and uv, always as child processes."""
