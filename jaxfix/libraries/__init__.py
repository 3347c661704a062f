"""Which jax a library fits: by the measured table, and by the names that its code uses."""
