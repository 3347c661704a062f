"""Faults made with real wheels. doctor gets only the text of each, and the command that it advises must cure it."""

import subprocess
import sys

import pytest
from harness import Venv, jaxfix

from tools import pythons

pytestmark = pytest.mark.heavy
COMPUTE = "import jax.numpy as jnp, jax.scipy.linalg\njnp.ones(3).sum()\n"
DENSE = "import jax, flax.linen as nn\nnn.Dense(2).init(jax.random.PRNGKey(0), jax.numpy.ones((1, 3)))\n"
NNX = "from flax import nnx\nimport jax\nnnx.jit(lambda x: x)(jax.numpy.ones(2))\n"
OF_2023 = ["numpy<2", "scipy<1.13"]


def cut_short(env):
    (library,) = env.site.glob("jaxlib/xla_extension.so")
    library.unlink()  # it may be a link into a cache
    library.write_bytes(b"\x7fELF")


# Each has pip's installs in turn, the program, and what doctor must name.
FAULTS = {
    "scipy too new": ([["jax[cpu]==0.4.23", "numpy<2"]], COMPUTE, "scipy"),
    "numpy too new": ([["jax[cpu]==0.4.25", "numpy>=2"]], COMPUTE, "NumPy"),
    "jaxlib too old": ([["jax==0.4.38"], ["--no-deps", "jaxlib==0.4.30"]], COMPUTE, "jaxlib"),
    "jax too new for a library": ([["jax==0.4.38", "dm-haiku==0.0.9"]], "import haiku\n", "dm-haiku"),
    "jax too old for a library": ([["jax[cpu]==0.4.25", *OF_2023, "dm-haiku==0.0.14"]], "import haiku\n", "dm-haiku"),
    "a library that has stopped": (
        [["jax==0.8.0", "tensorflow-probability==0.25.0"]],
        "from tensorflow_probability.substrates import jax as tfp\ntfp.distributions.Normal(0.0, 1.0)\n",
        "tensorflow-probability",
    ),
    "an argument has gone": ([["jax==0.8.2", "flax==0.12.0"]], NNX, "flax"),
    "a member has gone": ([["jax==0.4.30", "flax==0.7.5", "orbax-checkpoint==0.5.20"]], DENSE, "flax"),
    "the program's jax name has gone": ([["jax==0.6.2"]], "import jax\njax.tree_map(abs, [1])\n", "jax.tree_map"),
    "the program's optax name came later": ([["jax==0.5.3", "optax==0.2.2"]], "import optax\noptax.tree.norm\n", "optax"),
    "neither is jax": ([["jax==0.5.3", "optax==0.2.3"], ["--no-deps", "chex==0.1.84"]], "import optax\n", "chex"),
    "a dependency is gone": ([["jax==0.5.3"], ["uninstall", "ml_dtypes"]], COMPUTE, "ml_dtypes"),
    "a library is cut short": ([["jax==0.5.3"], cut_short], COMPUTE, "xla_extension.so"),
}  # fmt: skip


@pytest.mark.parametrize("steps, program, named", FAULTS.values(), ids=list(FAULTS))
def test_the_advised_command_cures_the_fault(tmp_path, steps, program, named):
    env = Venv(tmp_path / "env", python=sys.executable if sys.version_info[:2] == (3, 11) else pythons.find(11))
    for step in steps:
        if callable(step):
            step(env)
        else:
            env.pip(*([*step, "-y"] if step[0] == "uninstall" else ["install", "--no-compile", *step]))
    (tmp_path / "train.py").write_text(program)

    def run():
        return subprocess.run([env.python, tmp_path / "train.py"], capture_output=True, text=True)

    failed = run()
    assert failed.returncode != 0
    from_elsewhere = failed.stderr.replace(str(tmp_path), "/elsewhere")
    found = jaxfix("doctor", "--json", "--log", "-", stdin=from_elsewhere, code=4).json["findings"][0]
    assert named in found["summary"]
    env.jaxfix(*found["command"][1:], "--cpu")
    cured = run()
    assert cured.returncode == 0, cured.stderr
