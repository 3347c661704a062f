"""Import packages, and put the libraries that we know to a small use.

The argument is JSON: a time limit, a deadline, and the libraries, each as [name, modules, whether the deadline holds
for it]. One line of JSON is printed when a library begins, and one when it ends. The probe stops at the first failure,
since a half-imported library can spoil the next.

Each use must hold for every release of its library since 2022, because the measured table is built with it too.
"""

from __future__ import annotations

import faulthandler
import gc
import importlib.util
import io
import json
import os
import re
import sys
import tempfile
import time
import traceback
import warnings
from typing import Any, Callable, TextIO

_MAX_MESSAGE = 2000
_BUILT_FOR_NUMPY_1 = "A module that was compiled using NumPy 1.x cannot be run"
_SUBJECT = r"(?:type object )?'(?:[\w.]+\.)?(\w+)' (?:object|has)|(\w+)\.\w+\(\)|(\w+)\(\) got an unexpected"
USES: dict[str, Callable[[Any, Any], None]] = {}
load = importlib.import_module


def use_of(*distributions: str) -> Callable[[Callable[[Any, Any], None]], None]:
    """Register a function of `jax` and `jax.numpy` as the use of these distributions."""

    def register(function: Callable[[Any, Any], None]) -> None:
        USES.update(dict.fromkeys(distributions, function))

    return register


def expect(found: Any, wanted: float) -> None:
    if not abs(float(found) - wanted) < 0.02:
        raise ArithmeticError(f"the result was {found}, not {wanted}")


def expect_finite(jax: Any, tree: Any) -> None:
    numpy = load("numpy")
    leaves = jax.tree_util.tree_leaves(tree)
    if not leaves or not all(numpy.isfinite(leaf).all() for leaf in leaves):
        raise ArithmeticError("the result is empty or not finite")


@use_of("flax")
def _flax(jax: Any, jnp: Any) -> None:
    linen = load("flax.linen")
    load("flax.training.train_state")
    net = linen.Sequential([linen.Conv(4, (2,)), linen.LayerNorm(), linen.relu, linen.Dense(2)])

    def gradient(batch: Any) -> Any:
        weights = net.init(jax.random.PRNGKey(1), batch)
        return jax.grad(lambda each: net.apply(each, batch).mean())(weights)

    expect_finite(jax, jax.jit(gradient)(load("numpy").ones((1, 5, 2), "float32")))
    if importlib.util.find_spec("flax.nnx"):
        nnx = load("flax.nnx")
        layer = nnx.Linear(2, 3, rngs=nnx.Rngs(1))
        expect_finite(jax, nnx.jit(nnx.grad(lambda each: each(jnp.ones(2)).mean()))(layer))


@use_of("optax")
def _optax(jax: Any, jnp: Any) -> None:
    optax = load("optax")
    optimizer = optax.chain(optax.clip_by_global_norm(2.0), optax.adamw(0.5, weight_decay=0.0))

    def step(weights: Any) -> Any:
        change, _ = optimizer.update(weights, optimizer.init(weights), weights)
        return optax.apply_updates(weights, change)

    expect(jax.jit(step)({"bias": jnp.float32(2)})["bias"], 1.5)


@use_of("chex")
def _chex(jax: Any, jnp: Any) -> None:
    chex, row = load("chex"), jnp.arange(3.0)
    chex.assert_shape(row, (3,))
    chex.assert_trees_all_close([row], [row])


@use_of("orbax-checkpoint")
def _orbax(jax: Any, jnp: Any) -> None:
    checkpointer = load("orbax.checkpoint").PyTreeCheckpointer()
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "step")
        checkpointer.save(path, {"bias": jnp.arange(4.0)})
        expect(checkpointer.restore(path)["bias"][3], 3)


@use_of("dm-haiku")
def _haiku(jax: Any, jnp: Any) -> None:
    haiku = load("haiku")
    net = haiku.transform(lambda batch: haiku.nets.MLP([3, 2])(batch))

    def gradient(key: Any) -> Any:
        batch = jnp.ones((1, 2))
        return jax.grad(lambda each: net.apply(each, key, batch).mean())(net.init(key, batch))

    expect_finite(jax, jax.jit(gradient)(jax.random.PRNGKey(1)))


@use_of("jmp")
def _jmp(jax: Any, jnp: Any) -> None:
    policy = load("jmp").get_policy("params=float32,compute=float16,output=float32")
    expect(policy.cast_to_compute([jnp.ones(2)])[0].dtype.itemsize, 2)


@use_of("jaxtyping")
def _jaxtyping(jax: Any, jnp: Any) -> None:
    typing = load("jaxtyping")
    expect(isinstance(jnp.ones(2), typing.Float[typing.Array, "2"]), True)


@use_of("equinox")
def _equinox(jax: Any, jnp: Any) -> None:
    equinox = load("equinox")

    def gradient(key: Any) -> Any:
        net = equinox.nn.MLP(3, 2, 3, 1, key=key)
        return equinox.filter_grad(lambda each: each(jnp.ones(3)).mean())(net)

    expect_finite(jax, equinox.filter_jit(gradient)(jax.random.PRNGKey(1)))
    if hasattr(equinox, "filter_closure_convert"):  # the solvers that are built on equinox all need it
        expect(equinox.filter_closure_convert(jnp.sum, jnp.ones(3))(jnp.ones(3)), 3)


@use_of("lineax")
def _lineax(jax: Any, jnp: Any) -> None:
    lineax = load("lineax")
    expect(lineax.linear_solve(lineax.MatrixLinearOperator(2 * jnp.eye(2)), jnp.ones(2)).value[0], 0.5)


@use_of("optimistix")
def _optimistix(jax: Any, jnp: Any) -> None:
    optimistix = load("optimistix")
    solver = optimistix.Newton(rtol=1e-3, atol=1e-3)
    expect(optimistix.root_find(lambda x, _: x * x - 4, solver, jnp.float32(3)).value, 2)


@use_of("diffrax")
def _diffrax(jax: Any, jnp: Any) -> None:
    diffrax = load("diffrax")
    growth = diffrax.ODETerm(lambda time, size, _: size)
    expect(diffrax.diffeqsolve(growth, diffrax.Tsit5(), t0=0, t1=1, dt0=0.25, y0=1.0).ys[0], 2.718)


@use_of("numpyro")
def _numpyro(jax: Any, jnp: Any) -> None:
    numpyro, infer = load("numpyro"), load("numpyro.infer")

    def model() -> None:
        numpyro.sample("mean", load("numpyro.distributions").Normal(2.0, 1.0))

    def draw(key: Any) -> Any:
        chain = infer.MCMC(infer.NUTS(model), num_warmup=2, num_samples=2, progress_bar=False)
        chain.run(key)
        return chain.get_samples()

    expect_finite(jax, jax.jit(draw)(jax.random.PRNGKey(1)))


@use_of("blackjax")
def _blackjax(jax: Any, jnp: Any) -> None:
    blackjax = load("blackjax")

    def draw(key: Any) -> Any:
        sampler = blackjax.nuts(lambda point: -jnp.dot(point, point), 0.5, jnp.ones(3))
        return sampler.step(key, sampler.init(jnp.zeros(3)))[0].position

    expect_finite(jax, jax.jit(draw)(jax.random.PRNGKey(1)))


@use_of("tensorflow-probability", "tfp-nightly")
def _tensorflow_probability(jax: Any, jnp: Any) -> None:
    normal = load("tensorflow_probability.substrates.jax").distributions.Normal(3.0, 0.001)
    expect(normal.sample(seed=jax.random.PRNGKey(1)), 3)


@use_of("distrax")
def _distrax(jax: Any, jnp: Any) -> None:
    expect(load("distrax").Normal(3.0, 0.001).sample(seed=jax.random.PRNGKey(1)), 3)


@use_of("rlax")
def _rlax(jax: Any, jnp: Any) -> None:
    expect(load("rlax").td_learning(*map(jnp.float32, (1, 2, 0.5, 4))), 3)


@use_of("jaxopt")
def _jaxopt(jax: Any, jnp: Any) -> None:
    solver = load("jaxopt").GradientDescent(lambda x: (x - 2) ** 2, stepsize=0.5, maxiter=3, acceleration=False)
    expect(solver.run(jnp.float32(0)).params, 2)


@use_of("jraph")
def _jraph(jax: Any, jnp: Any) -> None:
    jraph, two = load("jraph"), jnp.array([2])
    graph = jraph.GraphsTuple(jnp.ones((2, 1)), None, jnp.array([0, 1]), jnp.array([1, 0]), None, two, two)
    expect(jax.jit(jraph.GraphConvolution(lambda nodes: 3 * nodes))(graph).nodes[0, 0], 3)


@use_of("dm-pix")
def _pix(jax: Any, jnp: Any) -> None:
    expect(jax.jit(load("dm_pix").rgb_to_grayscale)(jnp.ones((2, 2, 3)))[0, 0, 0], 1)


@use_of("e3nn-jax")
def _e3nn(jax: Any, jnp: Any) -> None:
    e3nn = load("e3nn_jax")
    expect(jax.jit(lambda row: e3nn.norm(e3nn.IrrepsArray("1o", row)).array)(jnp.array([3.0, 4.0, 0.0]))[0], 5)


@use_of("clu")
def _clu(jax: Any, jnp: Any) -> None:
    average = load("clu.metrics").Average.from_output("loss")
    expect(average.from_model_output(loss=jnp.arange(3.0)).compute(), 1)


def is_about_jax_object(error: BaseException) -> bool:
    """Whether an error such as "'Config' object has no ..." or "clip() got ..." is about something of jax's."""
    subject = re.match(_SUBJECT, str(error))
    if subject is None:
        return False
    lacking = getattr(error, "obj", None)  # from Python 3.10 on
    if lacking is not None:
        found: list[Any] = [lacking if isinstance(lacking, type) else type(lacking)]
    else:
        modules = [module for name, module in list(sys.modules.items()) if name.startswith(("jax.", "jaxlib."))]
        found = [getattr(module, "__dict__", {}).get(subject[subject.lastindex or 0]) for module in modules]
    return any(str(getattr(each, "__module__", "")).startswith(("jax.", "jaxlib.")) for each in found)


def failure(error: BaseException) -> dict[str, Any]:
    """What went wrong. An error that was raised in answer to another is followed by that one."""
    links: list[dict[str, Any]] = []
    current: BaseException | None = error
    while current is not None and len(links) < 5:
        frames = [[frame.f_code.co_filename, line] for frame, line in traceback.walk_tb(current.__traceback__)]
        message = str(current)[:_MAX_MESSAGE]
        facts = {"message": message, "frames": frames, "about_jax_object": is_about_jax_object(current)}
        links.append({"type": type(current).__name__, **facts})
        current = current.__cause__ or current.__context__
    return {"errors": links}


class Log(io.TextIOWrapper):
    """Standard error, where NumPy 2 complains of a module built for NumPy 1. Some, like torch, catch the error."""

    complaint: dict[str, Any] | None = None

    def write(self, text: str) -> int:
        if _BUILT_FOR_NUMPY_1 in text and not self.complaint:
            frames = [[frame.filename, frame.lineno] for frame in traceback.extract_stack()]
            error = {"type": "ImportError", "message": _BUILT_FOR_NUMPY_1, "frames": frames, "was_caught": True}
            self.complaint = {"errors": [error]}
        return len(text)


def attempt(distribution: str, modules: list[str], log: Log) -> dict[str, Any]:
    try:
        if distribution in USES:
            USES[distribution](load("jax"), load("jax.numpy"))
        else:
            for module in modules:
                load(module)
    except BaseException as error:  # some libraries call sys.exit() when they miss something
        if isinstance(error, ImportError) and error.name == "libtpu":
            return failure(ImportError("it imports libtpu, which jaxfix does not start for a library"))
        return failure(error)
    return log.complaint or {}


def take_the_streams() -> tuple[TextIO, TextIO]:
    """Keep them from the libraries. Their prints would spoil the report, and their processes would hold it open."""
    report, log = os.fdopen(os.dup(1), "w", buffering=1), os.fdopen(os.dup(2), "w")
    nowhere = os.open(os.devnull, os.O_WRONLY)

    def silence(*streams: int) -> None:
        for stream in streams:
            os.dup2(nowhere, stream)

    silence(1, 2)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: silence(report.fileno(), log.fileno()))
    return report, log


def main() -> None:
    report, log = take_the_streams()
    sys.stderr = heard = Log(os.fdopen(2, "wb", closefd=False), "utf-8")
    job = json.loads(sys.argv.pop())  # the libraries must not find arguments to parse
    # libtpu asks a cloud metadata address when it starts, and a library may start it without JAX.
    sys.modules["libtpu"] = None  # type: ignore[assignment]
    os.environ.pop("TPU_LIBRARY_PATH", None)
    gc.set_threshold(200_000)  # imports make many objects and little garbage
    os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")  # the jobs are tiny, so compiling is most of them
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [os.path.abspath(entry) for entry in sys.path if os.path.abspath(entry) != here]
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)  # some write a log as they are imported
        for distribution, modules, can_wait in job["libraries"]:
            if can_wait and job["deadline"] is not None and time.time() > job["deadline"]:
                break
            print("\n" + json.dumps({"begun": distribution}), file=report)
            faulthandler.dump_traceback_later(job["timeout"], exit=True, file=log)
            result = attempt(distribution, modules, heard)
            print(json.dumps({"ended": distribution, **result}), file=report)
            if result:
                break
        os.chdir(here)
    os._exit(0)  # a thread that a library started must not hold the process


if __name__ == "__main__":
    main()
