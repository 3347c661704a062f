"""The same lines through pip and through jaxfix leave the same packages, recorded in the same way."""

import hashlib
import json
import pathlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import pytest
import wheels
from harness import Venv, jaxfix

from jaxfix.pip.programs import own_pip
from jaxfix.request import parser
from jaxfix.request.table import OWN_OPTIONS, PIP_OPTIONS

JAX = "jax-0.5.99-py3-none-any.whl"
# Each case is a pip.conf and the lines to run in turn.
QUICK = {
    "a superseded pre-release": ("", "jax==0.7.0rc1 numpy==2.0.0rc1"),
    "only the dependencies": ("", "--only-dependencies ./project[g]"),
    "wheels by path and by URL": (
        "",
        f"index/{JAX} {{files}}/jaxlib-0.5.99-py3-none-any.whl ./linked odd-1.0+cu12-py3-none-any.whl",
    ),
    "sections of pip.conf": ("[global]\nno-index=1\n[install]\nno-index=0\n[wheel]\nno-index=1", "jax tool"),
}
MORE = {
    "the newest pre-release": ("", "jax==0.9.0rc1"),
    "--pre": ("", "--pre jax"),
    "a floor at a pre-release": ("", "jax>=0.9.0rc1"),
    "--only-deps": ("", "--only-deps ./project"),
    "a named URL": ("", f"jax@{{files}}/{JAX}"),
    "nothing but a pre-release": ("", "jax>0.8.0"),
    "a URL in a constraint": ("", "tool", "./project tool -c url.txt"),
    "the same beside an editable": ("", "tool", "-e ./project tool -c url.txt"),
    "an editable": ("", "--source-dir src -e ./project[g]"),
    "a project twice": ("", "./project", "--source-directory=src ./project"),
    "a tool by path": ("", "index/tool-1.0-py3-none-any.whl", "-U tool"),
    "an upgrade": ("", "jax==0.5.3 tool==1.0", "-U jax"),
    "an eager upgrade": ("", "jax==0.5.3 numpy<2", "-U --upgrade-strategy eager jax"),
    "a downgrade": ("", "jax tool", "jax==0.5.3 tool<2"),
    "a reinstall": ("", "jax==0.5.3 tool==1.0", "--force-reinstall jax tool"),
    "from a URL back to the index": ("", f"{{files}}/{JAX}", "--force-reinstall jax==0.5.99"),
    "no dependencies": ("", "--no-deps jax tool"),
    "files": ("", "-r r.txt -c c.txt"),
    "a folder of wheels": ("", "--no-index -f index jax tool"),
    "another command's index": ("[download]\nno-index=1\nindex-url=http://127.0.0.1:9", "jax tool"),
    "install's own section": ("[install]\nno-index=1\nfind-links=index", "jax tool"),
    "no index at all": ("[install]\nno-index=1", "jax tool"),
    "a missing package": ("", "jax absent"),
}
CASES = [
    *(pytest.param(case, id=name) for name, case in QUICK.items()),
    *(pytest.param(case, id=name, marks=pytest.mark.thorough) for name, case in MORE.items()),
]
LIST_OPTIONS = """\
import json
from pip._internal.commands import create_command
options = create_command("install").parser.option_list_all
print(json.dumps([[option._long_opts + option._short_opts, option.takes_value()] for option in options]))
"""


def state(venv):
    origins = {path.parent.name: json.loads(path.read_text()) for path in venv.site.glob("*/direct_url.json")}
    for origin in origins.values():
        archive = origin.get("archive_info", {})
        if archive:  # an old pip gives no hash, so one is checked against the wheel instead
            wheel = next(pathlib.Path().rglob(unquote(origin["url"].rpartition("/")[2])))
            assert archive["hash"] == f"sha256={hashlib.sha256(wheel.read_bytes()).hexdigest()}"
            archive.clear()
    return venv.versions(), origins, venv.missing_files()


@pytest.mark.parametrize("case", CASES)
def test_the_end_state_is_pips(index, tmp_path, monkeypatch, case):
    configuration, *lines = case
    if "--only-dep" in lines[0] and "--only-deps" not in json.dumps(pips_options()):
        pytest.skip("this pip is too old")
    for version in ("0.5.99", "0.7.0rc1", "0.9.0rc1"):
        wheels.jax(index.folder, version)
    for name, version in (("numpy", "2.0.0rc1"), ("tool", "1.0"), ("tool", "2.0")):
        wheels.build(index.folder, name, version)
    wheels.project(tmp_path / "project", "project", "1.0", ["jax<0.6", 'tool; extra == "g"'])
    wheels.project(tmp_path / "linked", "linked", "1.0", [f"tool @ {index.root}/files/tool-1.0-py3-none-any.whl"])
    wheels.build(tmp_path, "odd", "1.0").rename(tmp_path / "odd-1.0+cu12-py3-none-any.whl")
    (tmp_path / "url.txt").write_text(f"tool @ {index.root}/files/tool-1.0-py3-none-any.whl")
    for name, text in {"pip.conf": configuration, "r.txt": "jax\ntool # why", "c.txt": "jax<0.8\ntool<2"}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.chdir(tmp_path)

    # Both get the pip that was installed with jaxfix: the environments have none of their own.
    ours, theirs = Venv(tmp_path / "ours", pip=False), Venv(tmp_path / "theirs", pip=False)
    pip = own_pip()._replace(python=theirs.python).command
    for line in lines:
        words = line.format(files=f"{index.root}/files").split()
        with ThreadPoolExecutor() as pool:
            by_pip = pool.submit(subprocess.run, [*pip, "install", *words], capture_output=True)
            result = ours.install("--installer", "pip", *words, code=None)
        assert (result.code == 0) == (by_pip.result().returncode == 0), (result.text, by_pip.result())
    assert state(ours) == state(theirs)


def pips_options():
    return json.loads(subprocess.run([sys.executable, "-c", LIST_OPTIONS], capture_output=True, check=True).stdout)


def test_every_spelling_of_every_option_of_the_installed_pip_is_known():
    options = [row for row in pips_options() if row[0][0] not in ("--version", "--install-option", "--build")]
    for spellings, takes_value in options:
        parsed = [parser.parse([word, "x"], (*PIP_OPTIONS, *OWN_OPTIONS)) for word in spellings]
        assert all(each == parsed[0] for each in parsed) and (parsed[0][1] == []) == takes_value, spellings
    assert len(options) > 40


def test_only_deps_plans_for_the_project_that_it_leaves_out_with_any_pip(venv, index, tmp_path, on):
    on("580.65", "8.0")
    wheels.build(index.folder, "tool", "1.0")
    plan = venv.install("--only-deps", wheels.project(tmp_path / "project", "project", "1.0", ["jax<0.6"])).json
    assert (plan["backend"], venv.versions()["jax"]) == ("cuda12", "0.5.3") and "project" not in venv.versions()
    written = jaxfix("requirements", "--only-deps", wheels.project(tmp_path / "p", "p", "1.0", ["tool"])).out
    assert written.endswith("\ntool==1.0\n")
