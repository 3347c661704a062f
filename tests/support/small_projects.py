"""Small projects, and the made-up packages that have drifted away from them."""

import os
import textwrap
import time

import pytest
import wheels


class Bench:
    """A project in the working folder, an empty environment and an index with the tiny jax."""

    def __init__(self, folder, venv, index):
        self.folder, self.venv, self.index = folder, venv, index

    def publish(self, name, sources, requires=(), module=None, first=1, years=None):
        """One release for each source, numbered from `first`. A source may be a dict of files."""
        for number, source in enumerate(sources, first):
            files = source if isinstance(source, dict) else {f"{module or name}/__init__.py": textwrap.dedent(source)}
            wheel = wheels.build(self.index.folder, name, str(number), requires, files)
            if years:
                self.index.details[wheel.name] = {"upload-time": f"{years[number - first]}-06-01T00:00:00Z"}

    def date_the_rest(self, year):
        for wheel in self.index.folder.glob("*.whl"):
            self.index.details.setdefault(wheel.name, {"upload-time": f"{year}-01-01T00:00:00Z"})

    def write(self, source, path="train.py", year=None):
        """Each run of train.py leaves a mark."""
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        mark = "open('runs', 'a').write('.'); " if path == "train.py" else ""
        file.write_text(mark + textwrap.dedent(source).lstrip("\n") + "\n")
        if year:
            moment = time.mktime((year, 9, 1, 0, 0, 0, 0, 0, 0))
            os.utime(file, (moment, moment))

    @property
    def runs(self):
        return len((self.folder / "runs").read_text()) if (self.folder / "runs").exists() else 0

    def install(self, *arguments, **options):
        return self.venv.install("jax", *arguments, **options)

    def prove(self, *arguments, command="python train.py", **options):
        return self.install(*arguments, "--prove", command, **options)

    def version(self, name):
        return self.venv.versions().get(name)


@pytest.fixture(name="bench")
def bench_fixture(tmp_path, venv, index, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return Bench(tmp_path / "project", venv, index)


def is_running(pid):
    """A zombie that nobody has reaped yet has ended."""
    try:
        with open(f"/proc/{pid}/stat") as file:
            return file.read().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
