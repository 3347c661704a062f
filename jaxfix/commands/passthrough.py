"""Every other pip command. After `uninstall`, the files that survivors shared are put back."""

from __future__ import annotations

import os
import subprocess
from typing import Sequence

from jaxfix.base.text import listed
from jaxfix.commands.console import Console
from jaxfix.commands.session import Session
from jaxfix.model.errors import JaxfixError
from jaxfix.system import calls


def main(words: Sequence[str], console: Console, uninstalling: bool) -> int:
    rest: list[str] = []
    own: list[str] = []
    queue = list(words)
    while queue:
        word = queue.pop(0)
        if word == "--python" and queue:
            own += [word, queue.pop(0)]
        else:
            (own if word.startswith("--python=") else rest).append(word)
    if uninstalling:
        own += [word for word in rest if word == "--break-system-packages"]
    session = Session("pip", own, console)
    try:
        session.look_around()
        pip = session.pip(session.configured)
        if uninstalling:
            return _uninstall(session, [*pip.command, *rest])
        if session.has_scratch:
            return subprocess.call([*pip.command, *rest])
        calls.become([*pip.command, *rest], os.environ)
    finally:
        session.close()


def _uninstall(session: Session, command: list[str]) -> int:
    from jaxfix.commands.install import exclusive
    from jaxfix.environment import dists
    from jaxfix.install import apply
    from jaxfix.pip.fetch import Parcel
    from jaxfix.pip.installers import WithPip

    with exclusive(session):
        before = session.environment
        shared = [
            path for dist in before.dists.values() if dist.name.startswith("nvidia-") for path in dists.paths(dist)
        ]
        status = subprocess.call(command)
        after = session.resurvey()
        apply.mend_shared_files(after, shared)
        gone = set(before.dists) - set(after.dists)
        hurt = [
            d
            for d in after.dists.values()
            if d.name in before.dists and gone & set(before.dists[d.name].shares_files_with)
        ]
        if not hurt:
            return status
        session.console.step(f"Reinstalling {listed(map(str, hurt))}, whose files went too")
        pip = session.pip(session.settings)
        work, installer = apply.Work([Parcel(dist.name, dist.version) for dist in hurt]), WithPip(pip, session.console)
        folder = os.path.join(session.scratch(), "wheels")
        os.mkdir(folder)
        try:
            with apply.begin(work, installer.fetch(work.stack, folder), after) as change:
                apply.carry_out(work, change, installer, pip, session.console)
                change.commit()
        except JaxfixError as error:
            pins = " ".join(f"{dist.name}=={dist.version}" for dist in hurt)
            error.remedy = (
                f"The uninstall is done, but left files missing. Run `pip install --force-reinstall --no-deps {pins}`."
            )
            raise
    return status
