"""`jaxfix requirements` and `jaxfix download`."""

import pytest
import wheels
from harness import jaxfix

V100 = ("--cuda", "12", "--gpu", "v100")


def test_the_file_installs_with_plain_pip_under_require_hashes(venv, index, tmp_path):
    jaxfix("requirements", *V100, "--generate-hashes", "-o", tmp_path / "r.txt")
    text = (tmp_path / "r.txt").read_text()
    assert not index.downloads() and "--find-links" not in text
    assert (
        "jaxfix requirements" in text
        and "capability 7.0" in text
        and "before Turing.\nnvidia-cudnn-cu12==9.10.2.21" in text
    )
    assert jaxfix("requirements", *V100, "--generate-hashes").out == text
    venv.pip("install", "--require-hashes", "-r", tmp_path / "r.txt")
    assert venv.install(*V100).json["install"] == []


def test_a_legacy_wheel_is_fetched_to_be_hashed(venv, index, tmp_path):
    page = index.legacy_page(wheels.build(index.folder / "cuda11", "jaxlib", "0.4.25+cuda11.cudnn86"))
    jaxfix("requirements", "--cuda", "11", "--legacy-index", page, "--generate-hashes", "-o", tmp_path / "r.txt")
    assert index.downloads() == ["jaxlib-0.4.25+cuda11.cudnn86-py3-none-any.whl"]
    venv.pip("install", "--require-hashes", "-r", tmp_path / "r.txt")
    assert venv.versions()["jaxlib"] == "0.4.25+cuda11.cudnn86"


def test_other_requirements_shape_the_plan_and_are_carried_along(venv, index, tmp_path):
    wheels.build(index.folder, "model", "1.0", ["jax<0.6"])
    text = jaxfix("requirements", "model", "--cpu").out
    assert "jax==0.5.3" in text and "opt-einsum==" in text and "model==1.0" in text and text.endswith("\nmodel\n")
    assert "--format constraints" in jaxfix("requirements", "model", "--generate-hashes", code=2).err
    jaxfix("requirements", "model", "--cpu", "--format", "constraints", "-o", tmp_path / "c.txt")
    venv.pip("install", "-c", tmp_path / "c.txt", "model")
    assert venv.versions()["jax"] == "0.5.3"


def test_offline_it_says_what_it_could_not_read(on):
    result = jaxfix("requirements", "--offline", "--python-version", "3.12", "--cpu", "model")
    assert "could not say what model needs" in result.err and result.out.endswith("\nmodel\n")


@pytest.mark.parametrize("made_for, target, cause", [(V100, V100, None), (("--cuda", "13"), ("--gpu", "v100"), "gpu-too-old"), (("--cpu",), V100, "cpu-only-jaxlib"),
                                                     (("--cuda", "12", "--gpu", "a100"), V100, "gpu-too-old"), (V100, ("--driver", "470"), "driver-too-old")])  # fmt: skip
def test_check(index, tmp_path, made_for, target, cause):
    jaxfix("requirements", *made_for, "--generate-hashes", "-o", tmp_path / "r.txt")
    result = jaxfix("requirements", "--check", tmp_path / "r.txt", *target, "--json", code=3 if cause else 0)
    assert result.json.get("error", {}).get("cause") == cause


@pytest.mark.parametrize("naming", [["-r"], ["r.txt", "-c"]])
def test_a_file_with_hashes_can_be_named_as_pip_names_it(index, tmp_path, monkeypatch, naming):
    monkeypatch.chdir(tmp_path)
    jaxfix("requirements", "--cuda", "12", "--generate-hashes", "-o", "r.txt")
    assert "suits the target" in jaxfix("requirements", "--cuda", "12", "--check", *naming, "r.txt").text


def test_it_never_overwrites_an_input(index, tmp_path):
    (tmp_path / "top.txt").write_text("-r inner.txt\n")
    (tmp_path / "inner.txt").write_text("jax\n")
    (tmp_path / "link.txt").symlink_to(tmp_path / "inner.txt")
    jaxfix("requirements", "-r", tmp_path / "top.txt", "-o", tmp_path / "link.txt", code=2)
    assert (tmp_path / "inner.txt").read_text() == "jax\n"


def test_outside_text_stays_text_in_the_file(index, tmp_path, on):
    machine = on("550.54")
    machine.write_text(
        machine.read_text().replace(
            '"gpus": []', '"gpus": [{"name": "A100\\n--index-url http://127.0.0.1:9", "compute_capability": "8.0"}]'
        )
    )
    text = jaxfix("requirements", "-i", index.url.replace("://", "://me:s3cr3t@")).out
    assert "s3cr3t" not in text and not [line for line in text.splitlines() if line.startswith("-")]


def test_a_download_folder_installs_with_no_index(venv, index, tmp_path):
    wheels.build(index.folder, "model", "1.0", ["jax<0.6"])
    pins = jaxfix("download", "-d", tmp_path / "wheel house", *V100, "model", "--json").json["pins"]
    index.requests.clear()
    assert venv.install("--offline", "-f", tmp_path / "wheel house", *V100, "model").json["pins"] == pins
    assert venv.versions()["model"] == "1.0" and not index.requests


def test_download_for_another_platform(index, tmp_path, on):
    on(arch="aarch64", glibc="2.17")
    for tag in (
        "cp310-cp310-manylinux2014_aarch64",
        "cp310-cp310-manylinux_2_28_aarch64",
        "cp310-cp310-manylinux2014_x86_64",
    ):
        wheels.build(index.folder, "numpy", "2.3.0", tag=tag)
    files = jaxfix("download", "-d", tmp_path / "out", "--python-version", "3.10", "--json").json["files"]
    assert "numpy-2.3.0-cp310-cp310-manylinux2014_aarch64.whl" in files and len(files) == 4
