"""An environment like Colab's or Kaggle's: hundreds of packages, torch's pins, and clashes that were there before."""

import random

import pytest
import tiny_index
import wheels
from library_world import MIDDLE, shop_fixture  # noqa: F401
from notebook import lend_the_test_tools, notebook_fixture  # noqa: F401
from tiny_index import DRIVER_580, as_installed, dist, jax, release, releases

OF_TORCH = ["nvidia-cublas-cu12==12.4.5.8", "nvidia-cudnn-cu12==9.1.0.70", "nvidia-nccl-cu12==2.21.5", "sympy==1.13.1"]
# Each can be met alone by some release, but they are unmet now, and cannot all hold together.
CLASHES = {
    "torch": OF_TORCH,
    "numba": ["numpy<1.25"],
    "thinc": ["numpy>=2.1"],
    "dopamine": ["jax<0.5"],
    "gcsfs": ["fsspec==1"],
    "ipython-sql": ["absent"],
}


@pytest.mark.registry
def test_the_magic_adds_a_library_and_changes_nothing_else(shop, notebook, tmp_path):
    shop.have(MIDDLE)
    chance = random.Random(25)
    crowd = {f"filler{number}": [f"filler{chance.randrange(300)}", "numpy>=1.20"] for number in range(300)}
    loose = {"nvidia-cublas-cu12": "12.5.3.2", "nvidia-cudnn-cu12": "9.3.0.75", "sympy": "1.14", "fsspec": "2"}
    shop.venv.unpack(
        *(wheels.build(tmp_path / "image", name, "1", needs) for name, needs in {**crowd, **CLASHES}.items())
    )
    shop.venv.unpack(*(wheels.build(shop.folder, name, version) for name, version in loose.items()))
    for name, version in [("numpy", "1.24.4"), ("numpy", "2.3.0"), ("fsspec", "1"), ("fsspec", "3"), ("msgpack", "1")]:
        wheels.build(shop.folder, name, version)
    shop.releases("nets", "import jax", "import jax", requires=["jax", "fsspec", "msgpack", "numpy"])
    shop.publish("nets", "3", "import jax", requires=["jax>=0.8"])
    lend_the_test_tools(shop.venv)
    before = shop.venv.versions()

    kernel = notebook.start(shop.venv)
    cell = kernel.run("%load_ext jaxfix\nimport jax\n%jaxfix install nets\nimport nets")
    assert shop.venv.versions() == {**before, "nets": "2", "msgpack": "1"} and len(before) > 300
    assert "Passed" in cell.text and "Restart" not in cell.text and "warning" not in cell.text
    assert "Nothing to install" in kernel.run("%jaxfix install").text


def test_a_torch_of_another_cuda_major_beside_a_working_jax_is_no_reason_to_refuse_or_to_move():
    offered = [*jax("0.6.0", 12), *jax("0.4.25", 11), release("lib 1", "jax")]
    there = tiny_index.plan(offered, on=DRIVER_580)
    installed = [*(pin.dist for pin in there.packages), dist("torch 2.1.0+cu118")]
    assert tiny_index.changes(tiny_index.plan(offered, "lib", on=DRIVER_580, installed=installed)) == ["lib 1"]
    assert tiny_index.plan(offered, "torch", "jax", on=DRIVER_580, installed=installed).backend.major == 11


@pytest.mark.parametrize("seed", range(20))
def test_a_package_that_clashed_before_never_changes_a_plan(seed):
    chance, versions = random.Random(seed), ["1.24.4", "1.26.4", "2.0.2", "2.3.0"]
    offered = [*jax("0.6.0"), *jax("0.5.3"), *releases("numpy", *versions), release("lib 1", "jax", "numpy>=1.26")]
    numpy, old = chance.choice(versions), chance.choice(["0.6.0", "0.5.3"])
    installed = [*as_installed(jax(old)), dist(f"numpy {numpy}")]
    unmet = [f"numpy<{numpy}", f"numpy>{numpy}", f"numpy!={numpy}", f"jax<{old}", f"jax>{old}", f"jaxlib!={old}"]
    clashing = [dist(f"p{number} 1", *chance.sample(unmet, 2)) for number in range(chance.randint(1, 15))]
    settings = {"upgrade": chance.random() < 0.5}
    alone = tiny_index.plan(offered, "lib", "jax", installed=installed, **settings)
    assert tiny_index.plan(offered, "lib", "jax", installed=installed + clashing, **settings).versions == alone.versions


def test_a_dependency_with_a_clash_that_nothing_can_mend_is_no_reason_to_refuse():
    offered, old = [*jax("0.6.0"), release("lib 1", "jax", "old")], dist("old 1", "numpy<1")
    there = {"installed": [*as_installed(jax("0.6.0")), dist("numpy 2.3.0"), old], "online": True}
    chosen = tiny_index.plan(offered, "lib", **there)
    assert tiny_index.changes(chosen) == ["lib 1"] and "old 1" in str(chosen.warnings)
    assert tiny_index.refusal(offered, "lib", "old", **there)
