"""jaxfix inside somebody else's process: the Python API and the IPython magic. The command itself runs in a child."""
