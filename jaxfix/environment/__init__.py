"""Read the Python environment that jaxfix works on."""
