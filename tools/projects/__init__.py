"""Try public projects whole, with jaxfix and with uv."""
