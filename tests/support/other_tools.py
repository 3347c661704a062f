"""Real pip, uv and git, to read what jaxfix writes."""

import os
import subprocess
import sys

from harness import Venv

from jaxfix.pip.programs import find_uv

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

toml = tomllib.loads


def uv(*arguments, folder=None):
    variables = {**os.environ, "UV_PYTHON_DOWNLOADS": "never", "UV_DEFAULT_INDEX": os.environ["PIP_INDEX_URL"]}
    done = subprocess.run([find_uv(), *map(str, arguments)], cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def installed_by_uv(root, *arguments):
    made = Venv(root, pip=False)
    uv("pip", "install", "--python", made.python, *arguments)
    return made


def synced_by_uv(folder, lines):
    """The environment of a project that holds these lines."""
    folder.mkdir(exist_ok=True)
    own = '[project]\nname = "thesis"\nversion = "1"\nrequires-python = ">=3.8"'
    (folder / "pyproject.toml").write_text(lines.replace("[project]", own))
    uv("sync", "--upgrade", "--python", sys.executable, folder=folder)
    return Venv.at(folder / ".venv")


def commit(folder):
    """Commit all that is in a folder to its branch `main`, and give the commit's id."""

    def git(*arguments):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *arguments]
        variables = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull}
        return subprocess.run(command, cwd=folder, env=variables, check=True, capture_output=True, text=True).stdout

    git("init")
    git("symbolic-ref", "HEAD", "refs/heads/main")
    git("add", "--all")
    git("commit", "--message", "Change")
    return git("rev-parse", "HEAD").strip()
