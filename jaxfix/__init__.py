"""Install the JAX that works on this machine's GPU, and prove it."""

__version__ = "0.1.0"
