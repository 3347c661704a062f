"""Read the commands out of the README and the recipes, and run them as a reader would, though with no shell.

Each section that has commands needs a scene, in any test file that imports `recipe_fixture`:

    @scene("docs/recipes.md#a-cluster")
    def test_a_cluster(recipe, desk):
        done = recipe.run(desk, through="jaxfix install")   # every command up to the next that begins like this
        cell = recipe.take().text                           # a python or ipython block, which the test runs itself
        recipe.run(desk)                                    # the rest

A command that does not exit with 0 fails the scene, and so does one that is left over.
"""

import functools
import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple

import pytest
from harness import Result, Venv

ROOT = Path(__file__).resolve().parents[2]
PAGES = ("README.md", "docs/recipes.md")
_NO_COMMANDS = ("text", "json", "toml", "yaml")
_PARTS = re.compile(
    r"^ *```(?P<language>[^\n]*)\n(?P<block>.*?)^ *```$|^#+ (?P<heading>[^\n]+)|`(?P<span>[^`]+)`", re.M | re.S
)
_OWN_PYTHON = "{}.{}".format(*sys.version_info)


class Command(NamedTuple):
    language: str  # sh, dockerfile, python or ipython
    text: str  # one line, or a whole block of the last two
    shown: str = ""  # the output under it in a console block


def anchor(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def anchors(text):
    return [anchor(part["heading"]) for part in _PARTS.finditer(text) if part["heading"]]


def commands_by_anchor(text):
    found, section = {}, []
    for part in _PARTS.finditer(text):
        span = " ".join((part["span"] or "").split())
        if part["heading"]:
            section = found.setdefault(anchor(part["heading"]), [])
        elif part["block"]:
            section += _block(part["language"], part["block"])
        elif re.match(r"(%?jaxfix|pipx) ", span):
            section.append(Command("ipython" if span.startswith("%") else "sh", span))
    return {name: commands for name, commands in found.items() if commands}


def _block(language, text):
    if language in ("sh", "dockerfile"):
        lines = map(str.strip, text.replace("\\\n", " ").splitlines())
        return [Command(language, line) for line in lines if line and not line.startswith("#")]
    if language == "console":
        before, *typed = re.split(r"(?m)^\$ ", text)
        assert not before, "a console block begins with a command"
        return [Command("sh", *each.split("\n", 1)) for each in typed]
    if language in ("python", "ipython"):
        return [Command(language, text)]
    assert language in _NO_COMMANDS, f"say what language this is, so that it can be run:\n{text}"
    return []


def sections():
    """The commands of each section, by a link such as README.md#set-up."""
    pages = {page: commands_by_anchor((ROOT / page).read_text(encoding="utf-8")) for page in PAGES}
    return {f"{page}#{name}": commands for page, found in pages.items() for name, commands in found.items()}


def sections_with_scenes():
    sources = (path.read_text(encoding="utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    return {link for source in sources for link in re.findall(r'(?m)^@scene\("(.+)"\)$', source)}


class Recipe:
    def __init__(self, commands):
        self.left = list(commands)

    def take(self):
        return self.left.pop(0)

    def run(self, desk, through=None):
        """Gives the result of the last command."""
        while self.left:
            command = self.take()
            done = desk.type(command)
            if through and command.text.startswith(through):
                return done
        assert not through, f"no command that is left begins with {through!r}"
        return done


@pytest.fixture(name="recipe")
def recipe_fixture(request):
    return Recipe(sections()[request.param])


def scene(link):
    def decorate(test):
        @functools.wraps(test)
        def played(**fixtures):
            test(**fixtures)
            assert fixtures["recipe"].left == [], "the scene did not run these"

        return pytest.mark.parametrize("recipe", [link], indirect=True, ids=[link.partition("#")[2]])(played)

    return decorate


def copy_jaxfix(folder):
    """What a clone holds, with any edits that are not committed yet."""
    ignored = shutil.ignore_patterns(".*", "__pycache__")
    for name in ("jaxfix", "docs", "tests", "tools"):
        shutil.copytree(ROOT / name, folder / name, ignore=ignored)
    for name in ("README.md", "CHANGELOG.md", "LICENSE", "pyproject.toml", "noxfile.py"):
        shutil.copy(ROOT / name, folder)


def _script(env, name, module):
    path = env.root / "bin" / name
    path.write_text(f"#!{env.python}\nimport sys\nfrom {module} import main\nsys.exit(main())\n")
    path.chmod(0o755)


def environment(root, with_jaxfix=True):
    """A real one. jaxfix and its dependencies are linked in, which spares the seconds that pip would take."""
    env = Venv(root)
    _script(env, "pip", "pip._internal.cli.main")
    if with_jaxfix:
        (root / "lent").mkdir()
        for path in [ROOT / "jaxfix", *Path(sysconfig.get_path("purelib")).iterdir()]:
            if path.suffix in ("", ".py") and not (root / "lent" / path.name).exists():
                (root / "lent" / path.name).symlink_to(path)
        (env.site / "lent.pth").write_text(str(root / "lent"))
        _script(env, "jaxfix", "jaxfix.cli")
    return env


class Desk:
    """Where a reader types: a working folder, variables, and an active environment.

    It knows `&&`, `|| exit`, `> FILE` and `$NAME`. `stand_ins` holds a function for each program that is not here, which
    gets the arguments. The recipes' `--python-version 3.12` stands for the Python that runs the tests.
    """

    def __init__(self, home):
        self.home, self.folder, self.tools = home, home / "work", home / "tools"
        self.folder.mkdir(parents=True)
        self.tools.mkdir()
        (self.tools / "uv").symlink_to(Path(sys.executable).with_name("uv"))
        (self.tools / "python3").symlink_to(Path(sys.executable).resolve())
        self.stand_ins, self.env, self.stages, self.image = {}, None, {}, None
        # These would lead to the developer's own Pythons, environments and settings.
        own = ("PYENV", "CONDA", "MAMBA", "XDG_", "VIRTUAL_ENV", "PYTHON", "PYTEST", "PIPX")
        self.variables = {name: value for name, value in os.environ.items() if not name.startswith(own)}
        self.variables.update(PATH=str(self.tools), UV_PYTHON_DOWNLOADS="never", PYTHONUTF8="1")

    def activate(self, env, variable="VIRTUAL_ENV"):
        self.env = env
        self.variables.update({"PATH": f"{env.root / 'bin'}{os.pathsep}{self.tools}", variable: str(env.root)})

    def type(self, command):
        assert command.language in ("sh", "dockerfile"), f"the scene must take and run this itself:\n{command.text}"
        words = shlex.split(command.text, comments=True)
        done = self._instruction(*words) if command.language == "dockerfile" else self.line(words)
        for shown in command.shown.splitlines():
            pattern = ".*".join(map(re.escape, shown.split("…")))
            assert re.search(f"(?m)^{pattern}$", done.text), f"{shown!r} is not in:\n{done.text}"
        return done

    def line(self, words):
        words = words[:-2] if words[-2:] == ["||", "exit"] else words  # as any failure ends the scene
        for is_and, group in itertools.groupby(map(self._expand, ["", *words], words), "&&".__eq__):
            if not is_and:
                part = list(group)
                part, file = (part[:-2], part[-1]) if part[-2:-1] == [">"] else (part, None)
                done = self.call(*part)
                if file:
                    (self.folder / file).write_text(done.out, encoding="utf-8")
        return done

    def _expand(self, before, word):
        if (before, word) == ("--python-version", "3.12"):
            return self.variables.get("PYTHON_VERSION", _OWN_PYTHON)
        if self.image and word.startswith("/"):
            return f"{self.image}{word}"
        return re.sub(r"\$(\w+)", lambda name: self.variables[name[1]], word)

    def call(self, program, *arguments, code=0):
        if program in self.stand_ins:
            return self.stand_ins[program](*arguments)
        words = list(map(str, (program, *arguments)))
        streams = {"stdin": subprocess.DEVNULL, "capture_output": True, "encoding": "utf-8"}
        done = Result(subprocess.run(words, cwd=self.folder, env=self.variables, timeout=900, **streams))
        assert done.code == code, f"{shlex.join(words)}\n{done.text}"
        return done

    def _instruction(self, name, *words):
        """A stage of an image is a folder, and absolute paths start there. Its /usr/local is an environment."""
        if name == "FROM":
            base = re.fullmatch(r"python:3\.\d+-slim|nvidia/cuda:([\d.]+)-cudnn-devel-ubuntu[\d.]+", words[0])
            assert base and words[1:-1] in ((), ("AS",)), words
            self.image = self.stages[words[-1]] = self.home / f"stage-{len(self.stages)}"
            self.activate(environment(self.image / "usr" / "local", with_jaxfix=False))
            del self.variables["VIRTUAL_ENV"]
            if base[1]:
                self.variables.update(CUDA_VERSION=base[1], NVIDIA_REQUIRE_CUDA=f"cuda>={base[1]}")
        elif name == "COPY":
            *stage, source, destination = words
            start = self.stages[stage[0].partition("--from=")[2]] if stage else self.folder
            shutil.copytree(f"{start}/{source}", f"{self.image}{destination}", symlinks=True, dirs_exist_ok=True)
        elif name == "HEALTHCHECK":
            options, command = words[: words.index("CMD")], words[words.index("CMD") + 1 :]
            assert all(re.fullmatch(r"--(interval|timeout)=\d+[smh]", option) for option in options), options
            return self.line(list(command))
        else:
            assert name == "RUN", name
            return self.line(list(words))
        return None
