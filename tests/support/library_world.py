"""An index of made-up libraries, beside three releases of a stand-in jax that passes the smoke test.

The stand-ins have the version numbers of real releases, and have `tree_map` and `shard_map` as those do. Only NumPy is
real, so a test that takes the `shop` fixture needs the `registry` marker.
"""

import textwrap
from pathlib import Path

import loopback
import pytest
import wheels
from harness import keep_to_the_loopback

OLD, MIDDLE, NEW = "0.4.25", "0.5.3", "0.8.0"
_OWN_PARTS = {
    OLD: "tree_map = map\ndef clip(x, a_max): pass",
    MIDDLE: "tree_map = map\ndef clip(x, a_max=None, max=None): pass",
    NEW: "shard_map = map\ndef clip(x, max): pass",
}
# What a library does on import. The reader of names cannot see the last two kinds.
ANY_JAX = "import jax\njax.jit"
BEFORE_NEW = "import jax\njax.tree_map"
ONLY_NEW = "import jax\njax.shard_map"
BEFORE_NEW_UNSEEN = "import jax\ngetattr(jax, 'tree_map')"
ONLY_NEW_UNSEEN = "import jax\ngetattr(jax, 'shard_map')"
AFTER_OLD_BY_KEYWORD = "import jax\njax.clip(1, max=2)"
BEFORE_NEW_BY_KEYWORD = "import jax\njax.clip(1, a_max=2)"


class Shop:
    def __init__(self, venv, folder, numpy):
        self.venv, self.folder, self.wheels = venv, folder, {}
        self.source_of_jax = Path(__file__).with_name("stand_in_jax.py").read_text()
        self.source_of_jax += "_gpus = list  # none, and no driver to ask\n"
        for version, own in _OWN_PARTS.items():
            self.publish(
                "jax",
                version,
                self.source_of_jax + own,
                requires=[f"jaxlib=={version}", "numpy"],
            )
            self.publish("jaxlib", version, f"__version__ = {version!r}", requires=["numpy"])
        (folder / "real").mkdir()
        (folder / "real" / "numpy").symlink_to(numpy)
        self.wheels["numpy", "1.26.4"] = wheels.build(folder, "numpy", "1.26.4", files={"n.pth": str(folder / "real")})
        self.server = loopback.Index(folder)

    def publish(self, name, version, source=ANY_JAX, requires=("jax",)):
        files = {f"{name.replace('-', '_')}/__init__.py": textwrap.dedent(source)}
        self.wheels[name, version] = wheels.build(self.folder, name, version, requires, files)

    def releases(self, name, *sources, **options):
        """Numbered from 1."""
        for number, source in enumerate(sources, 1):
            self.publish(name, str(number), source, **options)

    def have(self, jax, **libraries):
        """Put these in the environment, as plain pip would, with no care for whether they fit."""
        pins = [("jax", jax), ("jaxlib", jax), ("numpy", "1.26.4"), *libraries.items()]
        self.venv.unpack(*(self.wheels[name.replace("_", "-"), str(version)] for name, version in pins))

    def run(self, command, *arguments, **options):
        return self.venv.jaxfix(command, "--json", *arguments, **options)

    def install(self, *arguments, **options):
        return self.run("install", *arguments, **options)

    def plan(self, *arguments, **options):
        """The versions that the plan has, less jaxlib and NumPy."""
        chosen = self.run("plan", *arguments, **options).json
        return _without_the_rest({**chosen["pins"], **chosen["others"]})

    def versions(self):
        return _without_the_rest(self.venv.versions())


def _without_the_rest(versions):
    return {name: version for name, version in versions.items() if name not in ("jaxlib", "numpy")}


def tested(verification):
    """Whether each library that counted passed."""
    checks = (check for check in verification["checks"] if check["name"].startswith("library "))
    return {check["name"].split()[1]: check["passed"] for check in checks}


tested.__test__ = False


@pytest.fixture(name="shop")
def shop_fixture(venv, tmp_path, real_jax, on, monkeypatch):
    shop = Shop(venv, tmp_path / "index", real_jax.site / "numpy")
    keep_to_the_loopback(monkeypatch, tmp_path)
    variables = {"PIP_INDEX_URL": shop.server.url, "PIP_RETRIES": 0, "OPENBLAS_NUM_THREADS": 1}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    yield shop
    shop.server.close()
