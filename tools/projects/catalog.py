"""The public projects, each as its published sdist, with one of its own tests or examples."""

from __future__ import annotations

from typing import NamedTuple

_PYTEST = "python -m pytest -q -x -p no:cacheprovider"
# This sdist has no test and no example, so it takes one step of one environment.
_STEP_OF_GYMNAX = (
    "import jax, gymnax; key = jax.random.PRNGKey(0); env, params = gymnax.make('CartPole-v1'); "
    "state = env.reset(key, params)[1]; print(env.step(key, state, env.action_space(params).sample(key), params)[2])"
)


class Project(NamedTuple):
    """One release, and the command that shows that it works."""

    name: str
    version: str
    command: str
    for_its_tests: tuple[str, ...] = ()

    @property
    def requirements(self) -> list[str]:
        return ["-e", ".", *(["pytest"] if self.command.startswith(_PYTEST) else []), *self.for_its_tests]


PROJECTS = (
    Project("jraph", "0.0.2.dev0", f"{_PYTEST} jraph/_src/models_test.py"),
    Project("rlax", "0.1.1", f"{_PYTEST} rlax/_src/value_learning_test.py"),
    Project("gymnax", "0.0.5", f'python -c "{_STEP_OF_GYMNAX}"'),
    Project("dm-pix", "0.3.4", f"{_PYTEST} dm_pix/_src/interpolation_test.py"),
    Project("dynamax", "0.1.2", f"{_PYTEST} dynamax/linear_gaussian_ssm/models_test.py"),
    Project("mctx", "0.0.5", "python examples/policy_improvement_demo.py --num_runs 1"),
    Project("flashbax", "0.1.2", f"{_PYTEST} flashbax/buffers/flat_buffer_test.py"),
    Project("rejax", "0.1.1", f"{_PYTEST} tests/test_ppo.py -k test_env1"),
    Project("jaxley", "0.13.0", f"{_PYTEST} tests/test_optimize.py", ("jaxley-mech", "optax")),
    Project("numpyro", "0.22.0", f"{_PYTEST} test/test_handlers.py -k mask"),
)
