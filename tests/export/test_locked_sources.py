"""Each format keeps where a package comes from: a path, a URL, a repository or a private index."""

import shutil

import loopback
import pytest
import wheels
from harness import cases, jaxfix
from other_tools import commit, installed_by_uv, synced_by_uv, toml

from jaxfix.pip.fetch import digest

OF_JAX = {"jax": "0.8.0", "jaxlib": "0.8.0", "numpy": "2.2.0", "opt-einsum": "3.4.0"}
NAMES = {"requirements": "r.txt", "constraints": "c.txt", "uv": "lines.toml", "pylock": "pylock.toml"}


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch, index):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


@pytest.fixture
def private(tmp_path):
    """An index that alone has `ours`, and has an older `tool` than the main one."""
    server = loopback.Index(tmp_path / "private")
    wheels.build(server.folder, "ours", "1", ["tool"])
    wheels.build(server.folder, "tool", "0.5")
    yield server
    server.close()


@pytest.fixture
def repository(tmp_path, index, monkeypatch):
    """A project that git also finds under a URL for HTTP with a login, and under one for ssh."""
    if not shutil.which("git"):
        pytest.skip("no git")
    folder = wheels.project(tmp_path / "repo", "repo", "1", ["tool"])
    wheels.build(index.folder, "tool", "1")
    monkeypatch.setenv("GIT_CONFIG_COUNT", "2")
    for number, start in enumerate(("http://me:s3cr3t@", "ssh://git@")):
        monkeypatch.setenv(f"GIT_CONFIG_KEY_{number}", f"url.{folder.as_uri()}.insteadOf")
        monkeypatch.setenv(f"GIT_CONFIG_VALUE_{number}", index.root.replace("http://", start) + "/repo.git")
    return folder


def url_of(repository):
    return f"git+file://localhost{repository}"  # before version 24.1, pip wants a host


def move_on(repository):
    next(repository.glob("*.whl")).unlink()
    commit(wheels.project(repository, "repo", "2"))


@pytest.mark.parametrize("kind", cases("requirements", "uv", thorough=["constraints", "pylock"]))
def test_paths_urls_and_repositories_install_as_they_were_locked(kind, index, repository, in_a_project, venv, tmp_path):
    wheels.project(in_a_project / "paper", "paper", "0.1", ["jax", 'scipy; extra == "g"'])
    wheels.build(in_a_project / "dist", "near", "1")
    far = f"far @ {index.root}/files/aside/{wheels.build(index.folder / 'aside', 'far', '1').name}"
    locked_at, name = commit(repository), NAMES[kind]
    on_disk = ("-e", "./paper[g]", "dist/near-1-py3-none-any.whl")
    command = ("requirements", "--format", kind, "-o", name, *on_disk, far, f"repo @ {url_of(repository)}@main")
    jaxfix(*command)
    text = (in_a_project / name).read_text()
    assert locked_at in text and str(in_a_project) not in text
    move_on(repository)
    wheels.build(index.folder, "tool", "2")
    for stranger in ("far", "near", "repo", "paper"):
        wheels.build(index.folder, stranger, "9")

    expected = {**OF_JAX, "paper": "0.1", "scipy": "1.12.0", "near": "1", "far": "1", "repo": "1", "tool": "1"}
    words = ("-c", name, *on_disk, "far", "repo") if kind == "constraints" else ("-r", name)
    made = synced_by_uv(in_a_project, text) if kind == "uv" else installed_by_uv(tmp_path / "by-uv", *words)
    assert made.versions() == expected
    assert '"editable":true' in next(made.site.glob("paper-*/direct_url.json")).read_text().replace(" ", "")
    if name.endswith(".txt"):
        venv.pip("install", *words)
        assert venv.versions() == expected
    assert "suits the target" in jaxfix(*command, "--check").text


def test_a_repository_keeps_its_variables_and_its_ssh_account(index, repository, in_a_project):
    locked_at, host = commit(repository), index.root.partition("://")[2]
    (in_a_project / "in.txt").write_text(f"repo @ git+http://me:${{TOKEN}}@{host}/repo.git@main ; os_name != ''\n")
    text = jaxfix("requirements", "-r", "in.txt", TOKEN="s3cr3t").out
    assert text.endswith(f"\nrepo @ git+http://me:${{TOKEN}}@{host}/repo.git@{locked_at} ; os_name != ''\n")
    text = jaxfix("requirements", f"git+ssh://git@{host}/repo.git#egg=repo").out
    assert text.endswith(f"\ngit+ssh://git@{host}/repo.git@{locked_at}#egg=repo\n")


@pytest.mark.thorough
def test_an_editable_from_a_repository_is_locked_to_its_commit(repository, in_a_project, venv):
    locked_at, wanted = commit(repository), ("-e", f"{url_of(repository)}#egg=repo")
    packages = toml(jaxfix("requirements", "--format", "pylock", *wanted).out)["packages"]
    assert [each["vcs"]["commit-id"] for each in packages if each["name"] == "repo"] == [locked_at]
    jaxfix("requirements", *wanted, "-o", "r.txt")
    move_on(repository)
    venv.pip("install", "-r", "r.txt")
    assert venv.versions()["repo"] == "1" and (venv.root / "src" / "repo").is_dir()


def test_a_repository_that_a_package_requires_stays_as_pip_needs_it(index, repository, in_a_project, venv):
    locked_at = commit(repository)
    model = wheels.build(in_a_project, "model", "1", [f"repo @ {url_of(repository)}@main"])
    jaxfix("requirements", model.name, "-o", "r.txt")
    venv.pip("install", "-r", "r.txt")
    assert venv.versions()["repo"] == "1" and locked_at in (in_a_project / "r.txt").read_text()


@pytest.mark.parametrize("hashing", [(), ("--generate-hashes",)], ids=str)
def test_a_url_with_a_hash_of_its_own_is_hashed_like_the_rest(index, in_a_project, venv, tmp_path, hashing):
    far = wheels.build(index.folder / "aside", "far", "1")
    jaxfix("requirements", "--generate-hashes", f"far @ {index.root}/files/aside/{far.name}", "-o", "first.txt")
    jaxfix("requirements", "-r", "first.txt", "scipy", *hashing, "-o", "r.txt")
    assert (in_a_project / "r.txt").read_text().count("--hash=") == 6 * len(hashing)
    venv.pip("install", "-r", "r.txt")
    by_uv = installed_by_uv(tmp_path / "by-uv", "-r", "r.txt")
    assert venv.versions() == by_uv.versions() == {**OF_JAX, "far": "1", "scipy": "1.12.0"}


def test_a_lock_never_swaps_the_users_hash_for_another(index, in_a_project):
    (in_a_project / "in.txt").write_text(f"scipy==1.12.0 --hash=sha256:{'0' * 64}\n")
    assert "No file of scipy 1.12.0" in jaxfix("requirements", "-r", "in.txt", "--generate-hashes", code=1).err


def test_source_has_no_hash(in_a_project):
    wheels.project(in_a_project / "paper", "paper", "0.1")
    assert "--only-deps" in jaxfix("requirements", "./paper", "--generate-hashes", code=2).err


@pytest.mark.parametrize("kind", NAMES)
def test_an_index_that_alone_has_a_package_is_kept(kind, index, private, in_a_project, venv, tmp_path):
    """It is in pip's settings here, and not where the file is read."""
    wheels.build(index.folder, "tool", "1")
    name, expected = NAMES[kind], {**OF_JAX, "ours": "1", "tool": "1"}
    jaxfix("requirements", "--format", kind, "ours", "-o", name, PIP_EXTRA_INDEX_URL=private.url)
    if kind == "uv":
        made = synced_by_uv(in_a_project, (in_a_project / name).read_text())
    elif kind == "pylock":
        made = installed_by_uv(tmp_path / "by-uv", "-r", name)
    else:
        made = venv
        venv.pip("install", *(("-r", name) if kind == "requirements" else ("-c", name, "jax", "ours")))
    assert made.versions() == expected


def test_an_index_that_is_named_but_not_needed_takes_nothing_over_in_uv(index, private, in_a_project):
    wheels.build(index.folder, "tool", "1")
    lines = jaxfix("requirements", "--format", "uv", "tool", "--extra-index-url", private.url).out
    assert private.url in lines and synced_by_uv(in_a_project, lines).versions()["tool"] == "1"


def test_only_the_indexes_that_are_named_or_needed_are_written(index, private):
    def options(*arguments):
        text = jaxfix("requirements", *arguments, PIP_EXTRA_INDEX_URL=private.url).out
        return [line for line in text.splitlines() if line.startswith("-")]

    assert options() == []
    named = options("-i", index.url, "--extra-index-url", private.url, "--trusted-host", "127.0.0.1")
    assert named == [f"--index-url {index.url}", f"--extra-index-url {private.url}", "--trusted-host 127.0.0.1"]


def test_a_login_stays_out_of_the_file_and_still_serves_it(private, in_a_project):
    private.login = "me:s3cr3t"
    settings = {"PIP_EXTRA_INDEX_URL": private.url.replace("://", "://me:s3cr3t@")}
    result = jaxfix("requirements", "ours", "-o", "r.txt", **settings)
    text = (in_a_project / "r.txt").read_text()
    assert f"\n--extra-index-url {private.url}\n" in text and "s3cr3t" not in text + result.text
    assert "suits the target" in jaxfix("requirements", "--check", "r.txt", **settings).text


def test_the_files_own_index_line_does_not_lose_the_login_that_was_typed(index):
    index.login = "me:s3cr3t"
    wheels.build(index.folder, "tool", "1")
    command = ("requirements", "tool", "-i", index.url.replace("://", "://me:s3cr3t@"), "-o", "r.txt")
    jaxfix(*command)
    assert "suits the target" in jaxfix(*command, "--check").text


def test_a_variable_in_an_index_stays_a_variable(private, in_a_project, venv, monkeypatch):
    private.login = "me:s3cr3t"
    monkeypatch.setenv("TOKEN", "s3cr3t")
    monkeypatch.setenv("PART", "simple")
    line = "--extra-index-url=" + private.root.replace("://", "://me:${TOKEN}@") + "/${PART}"
    (in_a_project / "in.txt").write_text(f"{line}\nours\n")
    assert "left out" not in jaxfix("requirements", "-r", "in.txt", "-o", "r.txt").err
    assert f"\n{line.replace('=', ' ')}\n" in (in_a_project / "r.txt").read_text()
    venv.pip("install", "-r", "r.txt")
    assert venv.versions()["ours"] == installed_by_uv(in_a_project / "by-uv", "-r", "r.txt").versions()["ours"] == "1"


@pytest.fixture
def tokened(private):
    """The private index, under an address with a token in its path."""
    private.redirects["/Zq8R2mTk41xV/"] = f"{private.root}/"
    return f"{private.root}/Zq8R2mTk41xV/simple"


@pytest.mark.parametrize("kind", ["requirements", "uv"])
def test_a_token_in_a_path_is_never_written_unless_it_was_typed(kind, tokened, in_a_project):
    command = ("requirements", "--format", kind, "ours")
    refused = jaxfix(*command, code=2, PIP_EXTRA_INDEX_URL=tokened)
    assert "token in its path" in refused.err and "Zq8R2" not in refused.text
    (in_a_project / "in.txt").write_text("--extra-index-url ${INDEX}\n")
    result = jaxfix(*command, "-r", "in.txt", code=2 if kind == "uv" else 0, INDEX=tokened)
    assert "Zq8R2" not in result.text and ("\n--extra-index-url ${INDEX}\n" in result.out) == (kind != "uv")
    assert tokened in jaxfix(*command, "--extra-index-url", tokened).out


def test_a_token_from_a_variable_stays_out_of_a_lock_and_of_errors(tokened, private, in_a_project):
    (in_a_project / "in.txt").write_text(f"ours @ {private.root}/${{TOKEN}}/files/ours-1-py3-none-any.whl\n")
    command = ("requirements", "-r", "in.txt", "--no-deps")
    assert "Zq8R2" not in jaxfix(*command, "--format", "pylock", code=2, TOKEN="Zq8R2mTk41xV").text
    private.mishaps["/Zq8R2"] = [503] * 50
    failed = jaxfix("requirements", "ours", code=1, PIP_EXTRA_INDEX_URL=tokened)
    assert "/****/simple" in failed.err and "Zq8R2" not in failed.text


def test_a_private_main_index_is_kept_with_the_public_one_behind_it(index, private, in_a_project, venv):
    jaxfix("requirements", "ours", "-o", "r.txt", PIP_INDEX_URL=private.url, PIP_EXTRA_INDEX_URL=index.url)
    venv.pip("install", "-r", "r.txt")
    assert venv.versions()["ours"] == "1"


def test_a_file_with_hashes_does_not_suit_if_it_lacks_a_package(index, private, in_a_project):
    wheels.build(index.folder, "needy", "1", ["tool"])
    wheels.build(index.folder, "tool", "1")
    text = jaxfix("requirements", "needy", "--generate-hashes").out
    (in_a_project / "r.txt").write_text(text)
    assert "suits the target" in jaxfix("requirements", "--check", "r.txt").text
    (in_a_project / "r.txt").write_text(text.partition("tool==")[0])
    assert "none for tool" in jaxfix("requirements", "--check", "r.txt", code=3).err


@pytest.mark.parametrize("kind", ["requirements", "pylock", "uv"])
def test_of_two_files_with_one_name_the_lock_has_the_one_that_pip_takes(kind, index, private, in_a_project, tmp_path):
    wheels.build(index.folder, "twin", "1", ["scipy"])
    wheels.build(private.folder, "twin", "1", ["ours"])
    hashing = ["--generate-hashes"] * (kind == "requirements")
    jaxfix("requirements", "--format", kind, "twin", "--extra-index-url", private.url, "-o", NAMES[kind], *hashing)
    text = (in_a_project / NAMES[kind]).read_text()
    made = synced_by_uv(in_a_project, text) if kind == "uv" else installed_by_uv(tmp_path / "by-uv", "-r", NAMES[kind])
    assert made.versions() == {**OF_JAX, "twin": "1", "ours": "1", "tool": "0.5"}
    assert "Requires-Dist: ours" in (made.site / "twin-1.dist-info/METADATA").read_text()


def test_a_patched_wheel_in_a_folder_is_locked_with_its_own_hash(index, in_a_project):
    wheels.build(index.folder, "twin", "1", ["scipy"])
    patched = wheels.build(in_a_project / "patched", "twin", "1")
    text = jaxfix("requirements", "twin", "-f", "patched", "--generate-hashes").out
    assert text.endswith(f"twin==1 \\\n    --hash={digest(str(patched))}\n") and "scipy" not in text
