"""Where an install's files come from: sdists, URLs, hashes and rival indexes, with real pip and uv."""

import hashlib
import json
import tarfile
from pathlib import Path

import loopback
import pytest
import wheels
from harness import needs_settings_on_a_line
from test_install import INSTALLERS, needs_uv

from jaxfix.system import cache

# It leaves a mark when it runs, and puts its settings into the wheel.
BACKEND = """\
import glob, json, shutil, zipfile
open({mark!r}, "a").close()
def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    (wheel,) = glob.glob("*.whl")
    with zipfile.ZipFile(shutil.copy(wheel, wheel_directory), "a") as built:
        built.writestr("built.json", json.dumps(config_settings or {{}}))
    return wheel
"""


class Sources:
    """An environment that has JAX, and a second index, of plain pages, that can hold sdists."""

    def __init__(self, venv, index, root):
        self.venv, self.index, self.root, self.mark = venv, index, root, root / "was-built"
        for pattern in ("jax-0.8.0", "jaxlib-0.8.0", "numpy-2.2.0", "opt_einsum"):
            venv.unpack(next(index.folder.glob(f"{pattern}*")))

    def project(self, name, version, *requires):
        folder = wheels.project(self.root / f"{name}-{version}", name, version, requires)
        (folder / "backend.py").write_text(BACKEND.format(mark=str(self.mark)))
        return folder

    def sdist(self, name, version, *requires):
        folder = self.project(name, version, *requires)
        path = self.index.folder / f"{folder.name}.tar.gz"
        with tarfile.open(path, "w:gz") as archive:
            archive.add(folder, folder.name)
        page = self.root / "pages" / name / "index.html"
        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_text(f'<a href="{self.address(path)}#sha256={sha256(path)}">{path.name}</a>')
        return path

    def address(self, path):
        return f"{self.index.root}/files/{path.name}"

    def file(self, *lines):
        (self.root / "r.txt").write_text("\n".join(lines))
        return "-r", self.root / "r.txt"

    def install(self, *arguments, **options):
        return self.venv.install("--extra-index-url", (self.root / "pages").as_uri(), *arguments, **options)

    def settings(self):
        """Those of the build that was installed. None where it was a wheel."""
        path = self.venv.site / "built.json"
        return json.loads(path.read_text()) if path.exists() else None


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture
def sources(venv, index, tmp_path):
    return Sources(venv, index, tmp_path)


@pytest.mark.parametrize("installer", INSTALLERS)
@needs_settings_on_a_line
def test_an_sdist_is_built_with_the_settings_of_its_line_and_brings_its_dependencies(sources, index, installer):
    wheels.build(index.folder, "helper", "1")
    sources.sdist("tool", "1", "helper")
    sources.install("--installer", installer, *sources.file('tool --config-settings="speed=very fast"'))
    assert sources.settings() == {"speed": "very fast"} and "helper" in sources.venv.versions()
    assert not list(sources.venv.site.glob("*/direct_url.json")) and not sources.venv.missing_files()


@needs_settings_on_a_line
def test_no_binary_takes_the_sdist_with_the_settings_of_the_command_line(sources, index):
    wheels.build(index.folder, "tool", "1")
    sources.sdist("tool", "1")
    sources.install("tool", "--no-binary", "tool", "-C", "speed=slow")
    assert sources.settings() == {"speed": "slow"}


@pytest.mark.parametrize("flags, version", [([], "2"), (["--only-binary", ":all:"], "1"), (["--prefer-binary"], "1")])
def test_a_newer_sdist_beats_an_older_wheel_unless_told(sources, index, flags, version):
    wheels.build(index.folder, "tool", "1")
    sources.sdist("tool", "2")
    assert sources.install("tool", "--dry-run", *flags).json["others"] == {"tool": version}
    assert sources.mark.exists() == (version == "2")


def test_only_binary_refuses_a_project_that_has_no_wheel(sources):
    sources.sdist("tool", "1")
    assert "tool" in sources.install("tool", "--only-binary", "tool", code=3).err and not sources.mark.exists()


def test_a_build_that_fails_shows_its_error_and_changes_nothing(sources):
    sources.mark = sources.root / "no-such-folder" / "mark"
    sources.sdist("tool", "1")
    before = sources.venv.bytes()
    result = sources.install("tool", code=1)
    assert result.cause == "pip-failed" and "tool 1" in result.err and sources.venv.bytes() == before


@pytest.mark.parametrize("kind, installer", [pytest.param("wheel", "uv", marks=needs_uv), ("sdist", "pip")])
def test_a_dependency_given_by_url_comes_from_there_and_not_from_the_index(sources, index, kind, installer):
    wheels.build(index.folder, "helper", "1")
    file = (
        sources.sdist("tool", "1", "helper") if kind == "sdist" else wheels.build(index.folder, "tool", "1", ["helper"])
    )
    wheels.build(index.folder, "tool", "2")
    wheels.build(index.folder, "app", "1", [f"tool @ {sources.address(file)}"])
    sources.install("app", "--installer", installer)
    assert {"app": "1", "tool": "1", "helper": "1"}.items() <= sources.venv.versions().items()
    assert json.loads((sources.venv.site / "tool-1.dist-info/direct_url.json").read_text())["url"] == sources.address(
        file
    )


@pytest.mark.parametrize(
    "line, of_a_dependency",
    [
        ("{files}/tool-1-py3-none-any.whl", False),
        ("tool @ {files}/tool-1.tar.gz", False),
        ("git+{files}/tool.git", False),
        ("{files}/a+file:/tool-1.tar.gz", False),
        ("tool @ {files}/tool-1-py3-none-any.whl", True),
        ("tool @ git+{files}/tool.git", True),
    ],
)
def test_offline_fetches_no_url(venv, index, tmp_path, line, of_a_dependency):
    line = line.format(files=f"{index.root}/files")
    wheels.build(index.folder, "tool", "1")
    wheels.build(index.folder, "app", "1", [line] if of_a_dependency else [])
    result = venv.install("--offline", "-f", index.folder, "app" if of_a_dependency else line, code=2)
    assert "--offline rules out" in result.err and not index.requests and not venv.versions()


def test_offline_a_request_without_jax_that_cannot_be_met_reads_no_page_either(venv, index):
    venv.install("--offline", "-f", index.folder, "-f", f"{index.root}/files/page.html", "absent", code=3)
    assert not index.requests


def test_refusing_an_editable_downloads_no_wheel(venv, index, tmp_path, on):
    on("470.82", "7.0")
    wheels.build(index.folder, "helper", "1", ["jax"])
    project = wheels.project(tmp_path / "p", "p", "1.0", ["jax[cuda12]>=0.8", "helper"])
    assert venv.install("-e", project, code=3).cause == "driver-too-old"
    assert index.requests and not index.downloads() and not venv.versions()


@pytest.mark.parametrize("case", ["no hash", "a wrong hash", "a dependency", "a folder", "a URL", "a dependency's URL"])
def test_where_hashes_are_required_nothing_is_built_without_the_right_one(sources, index, case):
    sdist = sources.sdist("tool", "1")
    needs = f"tool @ {sources.address(sdist)}#sha256={sha256(sdist)}" if "'s" in case else "tool"
    app = wheels.build(index.folder, "app", "1", [needs])
    line = {
        "no hash": "tool==1",
        "a wrong hash": f"tool==1 --hash=sha256:{'0' * 64}",
        "a folder": str(sources.root / "tool-1"),
        "a URL": sources.address(sdist),
    }.get(case, f"app==1 --hash=sha256:{sha256(app)}")
    result = sources.install("--require-hashes", *sources.file(line), code=1 if "wrong" in case else 2)
    assert "hash" in result.err.lower() and not sources.mark.exists() and "tool" not in sources.venv.versions()


@needs_settings_on_a_line
def test_an_sdist_that_alone_has_the_users_hash_is_taken_in_place_of_the_wheel(sources, index):
    wheels.build(index.folder, "tool", "1")
    sources.install(*sources.file(f"tool==1 --hash=sha256:{sha256(sources.sdist('tool', '1'))} -C a=b"))
    assert sources.settings() == {"a": "b"}


def test_where_hashes_are_required_so_are_exact_versions(sources, index):
    wheel = wheels.build(index.folder, "tool", "1")
    assert "exact versions" in sources.install(*sources.file(f"tool>=1 --hash=sha256:{sha256(wheel)}"), code=2).err


@pytest.mark.parametrize("installer", INSTALLERS)
def test_the_indexs_own_hash_does_not_excuse_a_large_wheel_that_lacks_the_users(sources, index, installer):
    wheels.build(index.folder, "tool", "1")
    index.details["tool"] = {"size": 20 * 10**6}  # so that pip fetches it
    result = sources.install("--installer", installer, *sources.file(f"tool==1 --hash=sha256:{'0' * 64}"), code=1)
    assert result.cause == "download-failed" and "tool" not in sources.venv.versions()


@pytest.mark.parametrize("installer", INSTALLERS)
@pytest.mark.parametrize("has_hashes", [True, False])
def test_of_two_indexes_with_one_release_the_planned_file_is_installed(sources, index, tmp_path, installer, has_hashes):
    """The first index has the file that an installer would take by name, and only the second has one in time."""
    wheels.build(index.folder, "tool", "1", files={"tool.py": "from the first"})
    name = wheels.build(
        tmp_path / "second", "tool", "1", files={"tool.py": "from the second"}, tag="py2.py3-none-any"
    ).name
    second = loopback.Index(tmp_path / "second")
    second.login = "user:s3cr3t"
    index.details["tool"] = {"upload-time": "2025-06-01T00:00:00Z"}
    second.details[name] = {"upload-time": "2020-06-01T00:00:00Z", **({} if has_hashes else {"hashes": {"sha256": ""}})}
    extra = second.url.replace("://", f"://{second.login}@")
    try:
        sources.install("tool", "--installer", installer, "--extra-index-url", extra, "--exclude-newer", "2025-01-01")
    finally:
        second.close()
    assert (sources.venv.site / "tool.py").read_text() == "from the second"
    assert not list(sources.venv.site.glob("*/direct_url.json")) and not sources.venv.missing_files()


def test_a_wheel_that_an_earlier_run_left_is_not_taken_on_its_name_alone(sources, index):
    wheels.build(Path(cache.path_for("wheels", str(sources.venv.site))), "tool", "1", files={"tool.py": "left"})
    wheels.build(index.folder, "tool", "1", files={"tool.py": "planned"})
    index.details["tool"] = {"hashes": {"sha256": ""}}
    sources.install("tool")
    assert (sources.venv.site / "tool.py").read_text() == "planned"


@needs_uv
def test_uv_takes_a_wheel_whose_name_has_a_tag_that_its_metadata_lacks(sources, tmp_path):
    odd = wheels.build(tmp_path, "odd", "1.0").rename(tmp_path / "odd-1.0+cu12-py3-none-any.whl")
    sources.install(odd, "--installer", "uv")
    assert sources.venv.versions()["odd"] == "1.0"
