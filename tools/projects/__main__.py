"""Try public projects whole on the CPU: with uv, with uv as of their date, and with jaxfix. Print the table.

Usage: python -m tools.projects FOLDER [NAME ...]. Each try keeps its result in FOLDER, and is not made twice.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from jaxfix.index.simple import Indexes
from jaxfix.index.web import Web
from jaxfix.model.progress import Progress
from tools import pythons
from tools.measure.published import index_url, sources
from tools.projects.catalog import PROJECTS, Project

_SECONDS_TO_RUN = 300
_PYTHON_OF_THE_YEAR = {"2021": 9, "2022": 10, "2023": 11, "2024": 12}
_VARIABLES = {"UV_PYTHON_DOWNLOADS": "never", "JAXFIX_LEGACY_INDEX": "none"}


def unpack(project: Project, folder: Path) -> tuple[Path, str]:
    """A fresh copy of the sdist, and the day on which it was uploaded."""
    with Web(sources(), Progress()) as web:
        links = Indexes(sources(), web).links(project.name)
        link = next(link for link in links if link.version == project.version and not link.is_wheel)
        archive = folder / link.filename
        if not archive.exists():
            web.save(link.url, str(archive), link.digest)
    shutil.rmtree(folder / project.name, ignore_errors=True)
    shutil.unpack_archive(archive, folder / project.name)
    return next((folder / project.name).iterdir()), link.date


def run(command: list[str], source: Path, log: Path, timeout: float | None = None) -> subprocess.CompletedProcess:
    env = {**os.environ, **_VARIABLES, "UV_DEFAULT_INDEX": index_url(), "VIRTUAL_ENV": str(source / ".venv")}
    with log.open("a") as file:
        done = subprocess.run(
            command, cwd=source, env=env, stdout=subprocess.PIPE, stderr=file, text=True, timeout=timeout
        )
        file.write(done.stdout)
    return done


def with_uv(project: Project, source: Path, log: Path, python: str, *options: str) -> str:
    run(["uv", "venv", "--python", python, ".venv"], source, log)
    install = ["uv", "pip", "install", *options]
    # The build tools of 2022 and before cannot make an editable.
    ways = (project.requirements, [word for word in project.requirements if word != "-e"])
    if all(run([*install, *requirements], source, log).returncode for requirements in ways):
        return "does not install"
    try:
        done = run([str(source / ".venv/bin/python"), *shlex.split(project.command)[1:]], source, log, _SECONDS_TO_RUN)
    except subprocess.TimeoutExpired:
        return "starts"
    errors = re.findall(r"\b\w+Error\b", log.read_text())
    return "runs" if done.returncode == 0 else "".join(errors[-1:]) or "fails"


def with_jaxfix(project: Project, source: Path, log: Path) -> str:
    command = [sys.executable, "-m", "jaxfix", "install", "--json", "--venv", ".venv", "--relax", *project.requirements]
    started = time.monotonic()
    done = run([*command, "--prove", project.command, "--prove-for", str(_SECONDS_TO_RUN)], source, log)
    seconds, result = time.monotonic() - started, json.loads(done.stdout)
    if done.returncode:
        lines = dict.fromkeys(re.findall(r"[\w/]+\.py:\d+", result["error"]["remedy"]))
        return f"{result['error']['cause']}, naming {', '.join(lines) or 'no line'}, {seconds:.0f} s"
    program = result["program"]
    outcome = {"finished": "runs", "started": "starts"}[program["outcome"]]
    return (
        f"{outcome}: Python {result['python']}, jax {result['pins']['jax']}, {program['tries']} tries, {seconds:.0f} s"
    )


def result_of(project: Project, way: str, folder: Path) -> str:
    kept, log = folder / f"{project.name}.{way}.txt", folder / f"{project.name}.{way}.log"
    if not kept.exists():
        source, day = unpack(project, folder)
        log.write_text("")
        if way == "uv":
            result = with_uv(project, source, log, pythons.newest())
        elif way == "dated":
            python = pythons.find(_PYTHON_OF_THE_YEAR[day[:4]]) if day[:4] in _PYTHON_OF_THE_YEAR else pythons.newest()
            result = with_uv(project, source, log, python, "--exclude-newer", day)
        else:
            result = with_jaxfix(project, source, log)
        kept.write_text(result)
        shutil.rmtree(source / ".venv", ignore_errors=True)
    return kept.read_text()


def main(folder: Path, chosen: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for project in PROJECTS:
        if not chosen or project.name in chosen:
            results = (result_of(project, way, folder) for way in ("uv", "dated", "jaxfix"))
            print(f"| {project.name} {project.version} | {' | '.join(results)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
