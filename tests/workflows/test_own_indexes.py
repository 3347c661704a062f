"""Whatever says where a package comes from is obeyed, as its own tool would. Real uv and real Poetry are the judges."""

import os
import random
import shutil
import sys

import pytest
import wheels
from harness import cases, jaxfix
from two_indexes import owners, poetry_in, world_fixture  # noqa: F401

from jaxfix.pip.programs import default_file_host, default_index_url, find_uv

pytestmark = pytest.mark.skipif(not find_uv(), reason="uv is not installed")


def uv_index(name, *settings):
    return f'[[tool.uv.index]]\nname = "{name}"\nurl = "{name.upper()}"\n' + "".join(f"{each}\n" for each in settings)


def uv_source(text):
    return f"[tool.uv.sources]\ncorp-lib = {text}\n"


def poetry_source(name, priority=""):
    url = "" if name == "PyPI" else f'url = "{name.upper()}"\n'
    return f'[[tool.poetry.source]]\nname = "{name}"\n{url}' + (priority and f'priority = "{priority}"\n')


EXPLICIT = uv_index("corp", "explicit = true") + uv_source('{index = "corp"}')
BY_MARKER = """[{index = "lab", marker = "os_name == 'nt'"}, {index = "corp", marker = "os_name != 'nt'"}]"""
# The requirements, the settings, and whose corp-lib and shared must come; None where the tool finds no solution.
OF_UV = {
    "first": (["corp-lib", "shared", "common"], uv_index("corp"), "corp 1, corp 1"),
    "explicit": (["corp-lib", "shared"], EXPLICIT, "corp 1, public 9"),
    "default": (["corp-lib", "common"], uv_index("corp", "default = true"), None),
    "no version": (["corp-lib>1"], uv_index("corp"), None),
    "in order": (["corp-lib", "shared"], uv_index("corp") + uv_index("lab"), "corp 1, corp 1"),
    "default is last": (["corp-lib", "shared"], uv_index("corp", "default = true") + uv_index("lab"), "lab 2, lab 2"),
    "by marker": (["corp-lib", "shared"], uv_index("corp", "explicit = true") + uv_index("lab") + uv_source(BY_MARKER), "corp 1, lab 2"),
    "older keys": (["corp-lib", "shared"], '[tool.uv]\nindex-url = "LAB"\nextra-index-url = ["CORP"]\n', "corp 1, corp 1"),
    "first match": (["corp-lib", "shared>1"], '[tool.uv]\nindex-strategy = "unsafe-first-match"\n' + uv_index("corp"), "corp 1, public 9"),
    "best match": (["corp-lib==1", "shared"], '[tool.uv]\nindex-strategy = "unsafe-best-match"\n' + uv_index("corp"), "corp 1, public 9"),
    "flat": (["corp-lib", "shared"], '[[tool.uv.index]]\nurl = "../corp"\nformat = "flat"\n', "corp 1, corp 1"),
}  # fmt: skip
TIED = '[tool.poetry.dependencies]\ncorp-lib = {source = "corp"}\n'
OF_POETRY = {
    "primary": (["corp-lib", "shared"], poetry_source("corp"), "corp 1, corp 1"),
    "no public index": (["corp-lib", "common"], poetry_source("corp", "primary"), None),
    "explicit": (["corp-lib", "shared"], TIED + poetry_source("corp", "explicit"), "corp 1, public 9"),
    "public is supplemental": (["corp-lib", "shared>1", "common"], poetry_source("corp") + poetry_source("PyPI", "supplemental"), "corp 1, public 9"),
    "pooled": (["corp-lib==1", "shared"], poetry_source("corp") + poetry_source("lab"), "corp 1, lab 2"),
    "supplemental": (["corp-lib==2", "shared"], poetry_source("lab", "supplemental"), "lab 2, public 9"),
    "tied beside primaries": (["corp-lib", "shared"], TIED + poetry_source("PyPI") + poetry_source("corp"), "corp 1, public 9"),
}  # fmt: skip
ASKS_IN_PUBLIC = ("best match", "supplemental")  # these say to


def both(venv):
    found = owners(venv)
    return f"{found['corp-lib']}, {found['shared']}" if found else None


def ours(world, venv, case, expected, *words):
    venv.install(*words, code=0 if expected else 3)
    assert both(venv) == expected
    assert case in ASKS_IN_PUBLIC or not world.asked_in_public("corp-lib")


@pytest.mark.parametrize("case", cases(*list(OF_UV)[:4], thorough=list(OF_UV)[4:]))
def test_uvs_indexes_give_what_uv_installs(world, venv, case):
    requires, settings, expected = OF_UV[case]
    ours(world, venv, case, expected, "-r", world.write_project(requires, settings))
    theirs = world.new_venv("theirs")
    world.uv("sync", "--no-install-project", code=0 if expected else 1, UV_PROJECT_ENVIRONMENT=str(theirs.root), UV_PYTHON=str(theirs.python))  # fmt: skip
    assert owners(theirs) == owners(venv)


def random_requirements(chance):
    specs = ["", "", "==1", ">1", "<9"]
    return [f"corp-lib{chance.choice(specs)}", f"shared{chance.choice(specs)}", *["common"] * chance.randrange(2)]


@pytest.mark.parametrize("seed", cases(0, 1, thorough=range(2, 40)))
def test_random_indexes_give_what_uv_installs(world, venv, seed):
    chance = random.Random(seed)
    strategy = chance.choice(["first-index", "first-index", "unsafe-first-match", "unsafe-best-match"])
    settings, names = f'[tool.uv]\nindex-strategy = "{strategy}"\n', chance.sample(["corp", "lab"], 2)
    for name, kind in zip(names, chance.sample(["", "", "explicit = true", "default = true"], 2)):
        settings += uv_index(name, kind)
    if chance.randrange(2):
        settings += uv_source(f'{{index = "{chance.choice(names)}"}}')
    result = venv.install("-r", world.write_project(random_requirements(chance), settings), code=None)
    assert "sources" not in settings or not world.asked_in_public("corp-lib")
    theirs = world.new_venv("theirs")
    places = {"UV_PROJECT_ENVIRONMENT": str(theirs.root), "UV_PYTHON": str(theirs.python)}
    world.uv("sync", "--no-install-project", code=min(result.code, 1), **places)
    assert owners(theirs) == owners(venv)


@pytest.fixture(scope="session")
def real_poetry(once):
    if sys.version_info < (3, 10):
        pytest.skip("Poetry 2 needs a later Python")
    return once("poetry", poetry_in) / "bin" / "python"


@pytest.fixture
def poetry(real_poetry, monkeypatch):
    """Its tests need the real index only to get it."""
    for name, value in {"PIP_CONFIG_FILE": os.devnull, "PIP_FIND_LINKS": "", "PIP_EXTRA_INDEX_URL": ""}.items():
        monkeypatch.setenv(name, value)
    return real_poetry


@pytest.mark.registry
@pytest.mark.parametrize("seed", cases(0, thorough=range(1, 30)))
def test_random_sources_give_what_poetry_installs(poetry, world, venv, seed):
    chance = random.Random(seed)
    names = chance.sample(["corp", "lab", "PyPI"], chance.choice([2, 3]))
    settings = "".join(poetry_source(name, chance.choice(["primary", "supplemental", "explicit"])) for name in names)
    if chance.randrange(2):
        settings = TIED.replace('"corp"', f'"{chance.choice(names)}"') + settings
    result = venv.install("-r", world.write_project(random_requirements(chance), settings), code=None)
    theirs = world.new_venv("theirs")
    world.poetry(poetry, theirs, "install", "--no-root", code=min(result.code, 1))
    assert owners(theirs) == owners(venv)


@pytest.mark.registry
@pytest.mark.parametrize("case", cases(*list(OF_POETRY)[:4], thorough=list(OF_POETRY)[4:]))
def test_poetrys_sources_give_what_poetry_installs(poetry, world, venv, case):
    requires, settings, expected = OF_POETRY[case]
    ours(world, venv, case, expected, "-r", world.write_project(requires, settings))
    theirs = world.new_venv("theirs")
    world.poetry(poetry, theirs, "install", "--no-root", code=0 if expected else 1)
    assert owners(theirs) == owners(venv)
    if expected:  # and the lock that it wrote says the same by itself
        world.public.requests.clear()
        again = world.new_venv("again")
        again.install("-r", shutil.copy(world.project / "poetry.lock", world.folder))
        assert owners(again) == owners(venv) and not world.asked_in_public("corp-lib")


@pytest.mark.parametrize(
    "settings, how, installer",
    cases(
        (EXPLICIT, [], "pip"),
        (TIED + poetry_source("corp", "explicit"), ["-e"], "uv"),
        thorough=[(uv_index("corp"), ["-e"], "uv"), (poetry_source("corp") + poetry_source("PyPI", "supplemental"), [], "pip")],
    ),
)  # fmt: skip
def test_a_project_that_is_given_by_path_has_its_say_too(world, venv, settings, how, installer):
    world.write_project(["corp-lib", "jax"], settings)
    result = venv.install(*how, world.project, "--installer", installer)
    assert owners(venv) == {"corp-lib": "corp 1"} and venv.versions()["jax"] == "0.8.0"
    assert not world.asked_in_public("corp-lib") and world.corp.url in result.err


def test_a_tie_holds_for_a_dependency_of_a_dependency_and_against_find_links(world, venv):
    world.publish("public", "top", "1", ["corp-lib"])
    venv.install("-r", world.write_project(["top"], EXPLICIT), "-f", world.lab.folder)
    assert owners(venv)["corp-lib"] == "corp 1"


def test_the_sources_of_a_workspace_and_of_the_folders_that_it_takes(world, venv):
    sources = '[tool.uv.sources]\npart = {workspace = true}\nunused = {path = "gone", editable = true}\n'
    world.write_project([], f'[tool.uv.workspace]\nmembers = ["members/*"]\n{sources}')
    world.write_project(["part"], folder="members/tool", name="tool")
    world.write_project(["corp-lib"], EXPLICIT, "members/part", "part")
    world.publish("public", "part", "9")
    result = venv.install(world.project / "members/tool")
    assert result.json["packages"] == {"tool": "1", "part": "1", "corp-lib": "1"} and owners(venv) == {
        "corp-lib": "corp 1"
    }
    assert not world.public.requests
    assert '"editable": true' in (venv.site / "part-1.dist-info/direct_url.json").read_text()


@pytest.mark.parametrize("extra, expected", cases(("[lab]", "lab 2"), thorough=[("", "public 9")]))
def test_a_source_under_an_extra(world, venv, extra, expected):
    world.write_project(["corp-lib"], uv_index("lab", "explicit = true") + uv_source('{index = "lab", extra = "lab"}'))
    venv.install(f"{world.project}{extra}")
    assert owners(venv) == {"corp-lib": expected}


@pytest.mark.parametrize("through_a_proxy", [False, True])
def test_the_tools_of_a_build_come_from_the_same_places(world, venv, tmp_path, through_a_proxy):
    path = world.write_project([], EXPLICIT)
    path.write_text(path.read_text().replace("requires = []", 'requires = ["corp-lib", "common"]', 1))
    with open(world.project / "backend.py", "a") as backend:
        backend.write("import corp_lib, common\nassert corp_lib.__doc__ == 'corp 1'\n")
    options = {}
    if through_a_proxy:  # it serves the private index, whatever host is asked of it
        shutil.copy(world.publish("public", "common", "1"), world.corp.folder)
        (tmp_path / "pip.conf").write_text(f"[global]\nproxy = {world.corp.root}\n")
        options = {"PIP_CONFIG_FILE": str(tmp_path / "pip.conf")}
    venv.install(world.project, **options)
    assert venv.versions() == {"app": "1"} and not world.asked_in_public("corp-lib")


def with_a_group_and_a_script(world, kind):
    if kind == "group":
        path = world.write('[dependency-groups]\nwork = ["corp-lib"]\n' + EXPLICIT)
        return ["--group", f"{path}:work"]
    block = world.filled('dependencies = ["corp-lib"]\n' + EXPLICIT)
    comments = "".join(f"# {line}\n" for line in ("/// script", *block.splitlines(), "///"))
    return ["--requirements-from-script", world.write(comments, "run.py")]


@pytest.mark.parametrize("kind", ["group", "script"])
def test_a_group_and_a_script_have_sources_too(world, venv, kind):
    venv.jaxfix("plan", *with_a_group_and_a_script(world, kind))
    assert not world.public.requests and world.corp.requests


@pytest.mark.parametrize(
    "settings, versions",
    [
        ('[[tool.pdm.source]]\nname = "pypi"\nurl = "CORP"\n', ("1", "1")),
        ('[[tool.pdm.source]]\nname = "lab"\nurl = "LAB"\ninclude_packages = ["corp-*"]\n', ("2", "9")),
        ('[[tool.rye.sources]]\nname = "lab"\nurl = "LAB"\n', ("2", "2")),
        ('[tool.pixi.pypi-dependencies]\ncorp-lib = {version = "*", index = "LAB"}\n', ("2", "9")),
        ('[tool.pixi.pypi-options]\nextra-index-urls = ["CORP"]\n', ("1", "1")),
    ],
)
def test_the_indexes_of_pdm_rye_and_pixi(world, venv, settings, versions):
    chosen = venv.jaxfix("plan", "--json", "-r", world.write_project(["corp-lib", "shared"], settings)).json["packages"]
    assert (chosen["corp-lib"], chosen["shared"]) == versions and not world.asked_in_public("corp-lib")


@pytest.mark.parametrize("lock", ["uv.lock", "pylock.toml", "pylock.compiled.toml"])
def test_a_lock_of_uvs_is_installed_from_the_sources_that_it_records(world, venv, lock):
    world.write_project(["corp-lib==1", "shared"], EXPLICIT)
    python = ("--python", venv.python)
    world.uv("export", "--no-emit-project", "-o", "pylock.toml", *python)
    world.uv("pip", "compile", "pyproject.toml", "-o", "pylock.compiled.toml", *python)
    venv.install("-r", shutil.copy(world.project / lock, world.folder))
    assert both(venv) == "corp 1, public 9" and not world.asked_in_public("corp-lib")


def test_a_mirror_serves_what_a_lock_took_from_the_public_index(world, venv):
    file = f"https://{default_file_host()}/common-1-py3-none-any.whl"
    packages = f'[[packages]]\nname = "common"\nwheels = [{{url = "{file}"}}]\n'
    packages += f'[[packages]]\nname = "shared"\nversion = "1"\nindex = "{default_index_url()}"\n'
    venv.install("-r", world.write(f'lock-version = "1.0"\n{packages}', "pylock.toml"), https_proxy=world.lab.root)
    assert owners(venv) == {"common": "public 1", "shared": "public 1"}


POETRY_BEFORE_PUBLIC = poetry_source("corp") + poetry_source("PyPI", "supplemental")


@pytest.mark.parametrize(
    "settings, mishap",
    cases(
        *((uv_index("corp"), mishap) for mishap in (503, 401, 403, "notice")),
        (POETRY_BEFORE_PUBLIC, 403),
        ('[[tool.uv.index]]\nurl = "no/such/folder"\n', None),
        thorough=[(EXPLICIT, 503), (POETRY_BEFORE_PUBLIC, 503), ('[[tool.uv.index]]\nurl = "gone"\nformat = "flat"\n', None)],
    ),
)  # fmt: skip
def test_a_source_that_cannot_be_read_is_an_error_and_nothing_takes_its_place(world, venv, settings, mishap):
    world.corp.mishaps["/simple/"] = [mishap] * 20
    result = venv.install("-r", world.write_project(["corp-lib"], settings), code=1)
    assert "--ignore-project-indexes" in result.json["error"]["remedy"]
    assert result.cause == "download-failed" and not venv.versions() and not world.asked_in_public("corp-lib")


def test_nor_does_the_last_known_list_of_the_stack_and_the_cache_is_kept_apart(world, venv):
    assert venv.jaxfix("plan", "--json").json["pins"]["numpy"] == "2.2.0"
    wheels.build(world.corp.folder, "numpy", "1.25.0")
    path = world.write_project(["jax"], uv_index("corp"))
    world.corp.mishaps["/simple/"] = [503] * 99
    venv.jaxfix("plan", "-r", path, code=1)
    world.corp.mishaps.clear()
    assert venv.jaxfix("plan", "--json", "-r", path).json["pins"]["numpy"] == "1.25.0"
    assert venv.jaxfix("plan", "--json").json["pins"]["numpy"] == "2.2.0"


@pytest.mark.parametrize("setting, code", [("ignore-error-codes = [403]", 0), ("", 1)])
def test_an_index_may_say_403_for_what_it_lacks_only_where_uv_is_told_so(world, venv, setting, code):
    world.corp.mishaps = {"/simple/common": [403], "/simple/": [b"<html></html>"]}
    venv.jaxfix("plan", "-r", world.write_project(["common"], uv_index("corp", setting)), code=code)
    assert bool(world.asked_in_public("common")) == (code == 0)


def test_of_two_pooled_sources_the_first_serves_a_version_though_the_other_has_a_better_wheel(world, venv):
    tag = f"cp3{sys.version_info[1]}-none-any"
    wheels.build(world.lab.folder, "corp-lib", "1", files={"corp_lib/__init__.py": "'lab 1'"}, tag=tag)
    venv.install("-r", world.write_project(["corp-lib==1"], poetry_source("corp") + poetry_source("lab")))
    assert owners(venv) == {"corp-lib": "corp 1"}


@pytest.mark.parametrize(
    "settings, prefix",
    [(EXPLICIT, "UV_INDEX_CORP"), (TIED + poetry_source("corp", "explicit"), "POETRY_HTTP_BASIC_CORP")],
)
def test_a_login_comes_from_the_tools_own_variables_and_is_never_shown(world, venv, settings, prefix):
    world.corp.login = "me:s3cr/et"
    login = {f"{prefix}_USERNAME": "me", f"{prefix}_PASSWORD": "s3cr/et"}
    path = world.write_project(["corp-lib"], settings)
    said = venv.install("-v", "-r", path, "jax", **login).text + venv.jaxfix("requirements", "-r", path, **login).text
    assert owners(venv) == {"corp-lib": "corp 1"} and "s3cr" not in said
    cached = (file for file in (world.folder.parent).rglob("jaxfix/projects-*/*"))
    assert not [file for file in cached if "s3cr" in f"{file}{file.read_text()}"]


def test_the_user_may_add_an_index_or_overrule_the_project(world, venv):
    path = world.write_project(["corp-lib", "common"], poetry_source("corp"))
    assert world.corp.url in venv.jaxfix("plan", "-r", path, "-i", world.public.url, code=3).err
    added = venv.jaxfix("plan", "--json", "-r", path, "--extra-index-url", world.public.url)
    assert added.json["packages"] == {"corp-lib": "1", "common": "1"}
    assert venv.jaxfix("plan", "--json", "-r", path, "--ignore-project-indexes").json["packages"]["corp-lib"] == "9"


def test_two_projects_that_disagree_and_a_source_that_is_not_there_are_refused(world, venv):
    one = world.write_project(["corp-lib"], EXPLICIT)
    other = world.write_project([], EXPLICIT.replace("CORP", "LAB"), "other")
    assert "disagree on the source of corp-lib" in venv.install("-r", one, "-r", other, code=2).err
    for settings in (uv_source('{index = "corp"}'), TIED):
        assert "'corp', which it lacks" in venv.install("-r", world.write_project(["corp-lib"], settings), code=2).err


@pytest.mark.parametrize("kind", cases("requirements", "uv", thorough=["pylock", "constraints"]))
def test_a_file_that_jaxfix_writes_keeps_each_package_to_its_source(world, venv, kind):
    path = world.write_project(["corp-lib==1", "jax"], uv_index("corp"))
    text = venv.jaxfix("requirements", "-r", path, "--format", kind).out
    if kind == "uv":
        world.write(text.replace("[project]", '[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3.8"'))
        world.uv("sync", UV_PROJECT_ENVIRONMENT=str(venv.root), UV_PYTHON=str(venv.python))
    elif kind == "pylock":
        venv.install("-r", world.write(text, "pylock.toml"))
    else:
        venv.pip("install", *(["-r"] if kind == "requirements" else ["corp-lib", "-c"]), world.write(text, "a.txt"))
    assert owners(venv) == {"corp-lib": "corp 1"} and not world.asked_in_public("corp-lib")


def test_where_one_private_index_has_everything_the_file_names_it(world):
    for wheel in world.public.folder.glob("[!cs]*.whl"):
        shutil.copy(wheel, world.corp.folder)
    text = jaxfix("requirements", "-r", world.write_project(["corp-lib"], poetry_source("corp"))).out
    assert f"--index-url {world.corp.url}" in text and "corp-lib==1" in text and not world.public.requests


OLD, LATE = {"upload-time": "2024-01-01T00:00:00Z"}, {"upload-time": "2026-01-01T00:00:00Z"}
# A file in the working folder, the variables, and the shared that `top` then gets; it asks for one above 1.
WHEN_UV_INSTALLS = {
    "uv.toml": ({"uv.toml": '[[index]]\nurl = "LAB"'}, {}, "lab 2"),
    "UV_INDEX": ({"uv.toml": 'extra-index-url = ["CORP"]'}, {"UV_INDEX": "lab=LAB"}, "lab 2"),
    "UV_EXCLUDE_NEWER": ({}, {"UV_EXCLUDE_NEWER": "2025-01-01"}, "public 5"),
    "override": ({"uv.toml": 'override-dependencies = ["shared==1"]'}, {}, "public 1"),
    "exclude-newer": ({"pyproject.toml": '[tool.uv]\nexclude-newer = "2025-01-01T00:00:00Z"'}, {}, "public 5"),
    "per package": ({"uv.toml": 'exclude-newer-package = {shared = "2025-01-01"}'}, {}, "public 5"),
    "constraint": ({"pyproject.toml": '[tool.uv]\nconstraint-dependencies = ["shared<9"]'}, {}, "public 5"),
    "exclusion": ({"pyproject.toml": '[tool.uv]\nexclude-dependencies = ["shared"]'}, {}, None),
    "[pip]": ({"uv.toml": '[pip]\nextra-index-url = ["LAB"]'}, {}, "lab 2"),
    "UV_EXTRA_INDEX_URL": ({}, {"UV_EXTRA_INDEX_URL": "LAB"}, "lab 2"),
    "UV_DEFAULT_INDEX": ({}, {"UV_DEFAULT_INDEX": "LAB"}, "lab 2"),
    "UV_OVERRIDE": ({"o.txt": "shared==1"}, {"UV_OVERRIDE": "o.txt"}, "public 1"),
    "UV_CONSTRAINT": ({"c.txt": "shared<9"}, {"UV_CONSTRAINT": "c.txt"}, "public 5"),
    "UV_NO_CONFIG": ({"uv.toml": '[[index]]\nurl = "LAB"'}, {"UV_NO_CONFIG": "1", "UV_DEFAULT_INDEX": "PUBLIC"}, "public 9"),
}  # fmt: skip


@pytest.mark.parametrize("case", cases(*list(WHEN_UV_INSTALLS)[:5], thorough=list(WHEN_UV_INSTALLS)[5:]))
def test_when_uv_installs_its_settings_count_for_the_plan(world, venv, monkeypatch, case):
    files, variables, expected = WHEN_UV_INSTALLS[case]
    world.publish("public", "shared", "5")
    for owner in ("public", "lab"):
        world.publish(owner, "top", "1", ["shared>1"])
    world.public.details = {"": OLD, "shared-9": LATE}
    for name, text in files.items():
        world.write(text, name)
    monkeypatch.chdir(world.project)
    variables = {name: world.filled(value) for name, value in variables.items()}
    assert venv.jaxfix("plan", "--json", "top", **variables).json["packages"]["shared"] == "9"  # pip would install
    world.public.requests.clear()
    venv.install("--installer", "uv", "top", **variables)
    assert owners(venv).get("shared") == expected and (expected != "lab 2" or not world.public.requests)
    theirs = world.new_venv("theirs")
    world.uv("pip", "install", "--python", theirs.python, "top", **variables)
    assert owners(theirs) == owners(venv)


def test_an_override_holds_for_a_projects_own_pin_and_in_its_lock_but_not_within_the_stack(world, venv):
    world.publish("public", "top", "1", ["shared>1"])
    wheels.build(world.public.folder, "jaxlib", "0.8.0", ["numpy>=2"])
    settings = '[tool.uv]\noverride-dependencies = ["shared==1", "numpy<2"]\n'
    path = world.write_project(["top", "shared==9", "jax"], settings)
    for words in (["-r", path], [world.project]):
        chosen = venv.jaxfix("plan", "--json", *words).json["packages"]
        assert (chosen["shared"], chosen["numpy"], chosen["jax"]) == ("1", "1.26.4", "0.5.3")
    world.write_project(["top"], settings)
    world.uv("lock", "--python", venv.python)
    assert venv.install("-r", world.project / "uv.lock").json["packages"] == {"shared": "1", "top": "1"}


def test_uv_checks_the_hash_of_a_file_that_it_gets_by_url_beside_an_override(world, venv):
    world.corp.details["corp_lib"], world.corp.metadata = {"hashes": {"sha256": "0" * 64}}, True
    path = world.write_project(["corp-lib"], '[tool.uv]\noverride-dependencies = ["corp-lib==1"]\n' + EXPLICIT)
    assert "hash mismatch" in venv.install("--installer", "uv", "-r", path, code=1).err.lower() and not venv.versions()


def test_the_index_of_a_requirements_file_comes_before_uvs_default(world, venv):
    path = world.write("--index-url CORP\ncorp-lib\n", "requirements.txt")
    venv.install("--installer", "uv", "-r", path, UV_DEFAULT_INDEX=world.public.url)
    assert owners(venv) == {"corp-lib": "corp 1"} and not world.public.requests


@pytest.mark.parametrize("place", ["gone", "CORP/gone/", "CORP/login/"])
def test_a_place_that_the_request_gives_to_f_must_be_there(world, venv, place):
    world.corp.mishaps["/simple/login"] = [b"<html><form>Please sign in</form></html>"]
    path = world.write(f"-f {place}\ncorp-lib\n", "requirements.txt")
    assert venv.install("-r", path, code=1).cause == "download-failed" and not world.public.requests
    assert "Ignoring -f" in venv.jaxfix("plan", "common", PIP_FIND_LINKS=str(world.project / "gone")).err


@pytest.mark.parametrize(
    "variables",
    cases({"UV_DEFAULT_INDEX": "PUBLIC", "UV_INDEX": "LAB"}, thorough=[{"UV_INDEX_STRATEGY": "unsafe-best-match"}]),
)
def test_uvs_settings_do_not_change_poetrys_priorities(world, venv, variables):
    path = world.write_project(["corp-lib", "common"], POETRY_BEFORE_PUBLIC)
    variables = {name: world.filled(value) for name, value in variables.items()}
    venv.install("--installer", "uv", "-r", path, **variables)
    assert owners(venv) == {"corp-lib": "corp 1", "common": "public 1"} and not world.asked_in_public("corp-lib")


def planned(venv, *words, **variables):
    return venv.jaxfix("plan", "--json", *words, **variables).json["packages"]


def test_an_extra_index_still_counts_beside_uvs_default(world, venv):
    world.publish("corp", "only-here", "1")
    variables = {"UV_DEFAULT_INDEX": world.lab.url, "PIP_EXTRA_INDEX_URL": world.corp.url}
    assert planned(venv, "--installer", "uv", "only-here", "shared", **variables) == {"only-here": "1", "shared": "2"}
    path = world.write_project(["corp-lib"], uv_index("public", "default = true"))
    assert planned(venv, "-r", path, "--extra-index-url", world.corp.url) == {"corp-lib": "1"}


LIB_FOR_ITS_DEVELOPERS = '[dependency-groups]\ndev = ["corp-lib"]\n' + EXPLICIT.replace("CORP", "LAB")
UNDER_AN_EXTRA = '[project.optional-dependencies]\ngpu = ["corp-lib"]\nall = ["app[gpu]"]\n'
UNDER_AN_EXTRA += uv_index("corp", "explicit = true") + uv_source('{index = "corp", extra = "gpu"}')
FOR_AN_EXTRA = """[tool.poetry.extras]\ngpu = []\n[tool.poetry.dependencies]\ncorp-lib = {source = "corp", markers = "extra == 'gpu'"}\n"""
# The settings of the project, other files, and how it is named. Each must give the company's corp-lib.
ROUNDABOUT = {
    "a folder's dev group": (uv_index("corp") + '[tool.uv.sources]\nlib = {path = "lib"}', {"lib": LIB_FOR_ITS_DEVELOPERS}, ["-r", "pyproject.toml"]),
    "an extra of an extra": (UNDER_AN_EXTRA, {}, [".[all]"]),
    "poetry's extra": (FOR_AN_EXTRA + poetry_source("corp", "explicit"), {}, ["-r", "pyproject.toml"]),
    "pip's table": ('[tool.uv.pip]\nindex-url = "PUBLIC"\n' + uv_index("corp", "default = true"), {}, ["-r", "pyproject.toml"]),
    "a uv.toml above": ("", {"../uv.toml": '[[index]]\nurl = "CORP"'}, ["-r", "pyproject.toml"]),
    "another member": ('[tool.uv.workspace]\nmembers = ["lib"]', {"lib": EXPLICIT}, ["-r", "pyproject.toml"]),
    "a subdirectory": (EXPLICIT, {}, ["FOLDER#subdirectory=project"]),
    "a group with the project": ('[dependency-groups]\ndev = ["app"]\n' + EXPLICIT, {}, ["--group", "dev"]),
}  # fmt: skip


@pytest.mark.parametrize("case", cases(*list(ROUNDABOUT)[:6], thorough=list(ROUNDABOUT)[6:]))
def test_a_source_that_is_named_in_a_roundabout_way(world, venv, monkeypatch, case):
    settings, files, words = ROUNDABOUT[case]
    world.write_project(["corp-lib"], settings)
    for name, text in files.items():
        if name == "lib":
            world.write_project(["corp-lib"] if case == "another member" else [], text, "lib", "lib")
        else:
            world.write(text, name)
    monkeypatch.chdir(world.project)
    words = [word.replace("FOLDER", world.folder.as_uri()) for word in words]
    assert planned(venv, *words)["corp-lib"] == "1" and not world.public.requests and not world.lab.requests


def test_a_private_page_with_no_files_ends_the_search(world, venv):
    world.corp.mishaps["/simple/corp-lib"] = [b"<html><h1>Links for corp-lib</h1></html>"]
    venv.install("-r", world.write_project(["corp-lib"], uv_index("corp")), code=3)
    assert not world.public.requests


def test_an_installed_release_that_its_source_lacks_is_replaced(world, venv):
    venv.unpack(world.publish("public", "corp-lib", "9"), world.publish("public", "shared", "1"))
    path = world.write_project(["corp-lib", "shared"], EXPLICIT)
    assert venv.install("-r", path).json["install"] == ["corp-lib"] and both(venv) == "corp 1, public 1"
    assert venv.install("-r", path).json["install"] == []


def test_a_tied_build_tool_does_not_come_from_find_links_and_another_does(world, venv):
    path = world.write_project([], EXPLICIT)
    path.write_text(path.read_text().replace("requires = []", 'requires = ["corp-lib", "only-here"]', 1))
    with open(world.project / "backend.py", "a") as backend:
        backend.write("import corp_lib, only_here\nassert corp_lib.__doc__ == 'corp 1'\n")
    world.publish("lab", "only-here", "1")
    assert planned(venv, world.project, "-f", world.lab.folder) == {"app": "1"}


def test_a_lock_keeps_its_exclusions_its_dates_and_its_page_of_links_and_goes_with_its_project(world, venv):
    world.publish("corp", "top", "1", ["corp-lib"])
    (world.corp.folder / "links.html").write_text('<a href="top-1-py3-none-any.whl">top</a>')
    world.write_project(["top", "shared"], '[tool.uv]\nexclude-dependencies = ["corp-lib"]\n')
    world.public.details = {"": LATE}
    world.uv("lock", "--python", venv.python, "-f", f"{world.corp.root}/files/links.html")
    lock = world.project / "uv.lock"
    lock.write_text(lock.read_text().replace("/files/links.html", "/no-longer"))
    expected = {"top": "1", "shared": "9"}
    assert planned(venv, "--installer", "uv", "-r", lock, UV_EXCLUDE_NEWER="2025-01-01") == expected
    world.write_project(["corp-lib"], EXPLICIT)
    world.uv("pip", "compile", "pyproject.toml", "-o", "pylock.toml", "--python", venv.python)
    assert planned(venv, "-r", world.project / "pylock.toml", world.project) == {"app": "1", "corp-lib": "1"}


def test_offline_no_file_is_written_that_would_name_a_private_package_to_any_index(world, venv):
    path = world.write_project(["corp-lib"], EXPLICIT)
    venv.jaxfix("download", "-r", path, "-d", world.folder / "wheels")
    offline = ("-r", path, "--offline", "-f", world.folder / "wheels")
    assert "which index has corp-lib" in venv.jaxfix("requirements", *offline, code=2).err
    venv.install(*offline)
    assert owners(venv) == {"corp-lib": "corp 1"}


def test_poetrys_table_narrows_a_projects_requirement_and_an_index_may_have_no_date(world, venv):
    path = world.write_project(["shared"], '[tool.poetry.dependencies]\nshared = {version = "<9"}\n')
    assert planned(venv, "-r", path) == {"shared": "1"}
    dated = '[tool.uv]\nexclude-newer = "2025-01-01"\n' + EXPLICIT
    assert "no date for corp-lib" in venv.jaxfix("plan", "-r", world.write_project(["corp-lib"], dated), code=3).err
    path = world.write_project(["corp-lib"], dated.replace("explicit = true", "explicit = true\nexclude-newer = false"))
    assert planned(venv, "-r", path) == {"corp-lib": "1"}


@pytest.mark.parametrize("value", ['"CORP"', "CORP  # ours"])
def test_an_index_with_quotes_or_a_comment_in_pips_settings_is_not_passed_over(world, venv, value):
    variables = {"PIP_INDEX_URL": world.filled(value), "PIP_EXTRA_INDEX_URL": world.public.url}
    assert "quotes or comment" in venv.install("corp-lib", code=2, **variables).err
