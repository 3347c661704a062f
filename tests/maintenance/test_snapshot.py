import pytest
import wheels

from jaxfix.index import store, text_format
from jaxfix.model.releases import Index, Release
from tools import snapshot


@pytest.fixture(autouse=True)
def small_snapshot(monkeypatch):
    monkeypatch.setattr(store, "snapshot", lambda: Index.of([Release("jax", "0.4.25")]))
    monkeypatch.setattr(store, "rocm_snapshot", Index)


def test_it_follows_jax_into_the_stack_and_one_step_out(index, tmp_path, capsys):
    wheels.build(index.folder, "opt-einsum", "3.4.0", ["scipy", "unrelated"])
    wheels.build(index.folder, "unrelated", "1.0")
    snapshot.main([str(tmp_path)])
    written = text_format.load((tmp_path / "snapshot.txt").read_bytes())
    assert {"jax-cuda13-pjrt", "nvidia-cudnn-cu13", "opt-einsum", "scipy"} <= written.projects
    assert "unrelated" not in written.projects and "unrelated" in written.get("opt-einsum", "3.4.0").requires
    assert "jax: added 0.8.0, 0.5.3" in capsys.readouterr().out


@pytest.mark.parametrize(("path", "status"), [("/simple/numpy/", 503), ("/simple/jax/", 403)])
def test_nothing_is_written_from_an_index_that_fails(index, tmp_path, path, status):
    index.mishaps[path] = [status]
    with pytest.raises(SystemExit, match="Nothing was written"):
        snapshot.main([str(tmp_path)])
    assert not list(tmp_path.glob("*.txt"))
