"""Run the programs that known-bad releases of jax get wrong on the CPU."""

import json

import jax

# jax 0.4.36 confuses an argument named f with one of its own.
assert jax.jit(lambda f: f + 1)(f=1) == 2
print(json.dumps({"error": None}))
