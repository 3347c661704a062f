"""Choose every package. The planner reaches the world only through the `Index` among its inputs."""
