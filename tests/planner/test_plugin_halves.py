"""Which plugin goes with a jaxlib, and which pjrt with a plugin."""

import pytest
import tiny_index
from machines import ROCM_7_2, node
from planning import said
from tiny_index import as_installed, release, releases

from jaxfix.model.errors import Refusal
from jaxfix.wording.sentences import say

MI300 = node("gfx942", ROCM_7_2)
JAX = tiny_index.jax("0.9.2")


def halves(version):
    return [release(f"jax-rocm7-plugin {version}"), release(f"jax-rocm7-pjrt {version}")]


def test_a_development_plugin_serves_only_beside_the_jaxlib_that_it_is_installed_with():
    development = halves("0.9.2.dev1")

    def pinned(installed, *requirements):
        chosen = tiny_index.plan([*JAX, *development], *requirements, on=MI300, installed=as_installed(installed))
        return chosen.pins.get("jax-rocm7-plugin")

    assert pinned([*JAX, *development]) == "0.9.2.dev1"
    assert pinned(development) is None
    with pytest.raises(Refusal):
        pinned(JAX, "jax", "jax-rocm7-plugin==0.9.2.dev1", "jax-rocm7-pjrt==0.9.2.dev1")


def test_of_several_pjrts_a_plugin_takes_its_own_unless_it_is_installed_with_another():
    plugin = release("jax-rocm7-plugin 0.9.2.post1", "jax-rocm7-pjrt==0.9.2.*")
    older, own, newer = releases("jax-rocm7-pjrt", "0.9.2", "0.9.2.post1", "0.9.2.post2")

    def pjrt(*installed):
        offered = [*JAX, plugin, older, own, newer]
        return tiny_index.plan(offered, on=MI300, installed=as_installed([*JAX, *installed])).pins["jax-rocm7-pjrt"]

    assert pjrt(plugin, older) == older.version
    assert pjrt(older) == pjrt() == own.version


def test_a_missing_pjrt_is_named_only_where_it_is_missing():
    offered = [*JAX, *halves("0.9.2"), *tiny_index.jax("0.10.0"), release("jax-rocm7-plugin 0.10.0")]
    assert "but not the jax-rocm7-pjrt" in said(tiny_index.plan(offered, on=MI300).reasons)
    on_cuda = tiny_index.refusal([*JAX, *halves("0.9.2")], "jax[cuda]==0.9.2")
    assert "pjrt" not in say(on_cuda.message)
