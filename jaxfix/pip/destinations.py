"""Learn from pip which folders --target, --prefix and --root stand for."""

from __future__ import annotations

import json
import os

from jaxfix.base.text import listed, one_line
from jaxfix.environment import survey
from jaxfix.model.environment import Destination, Environment, Layout
from jaxfix.model.errors import BadInput, JaxfixError
from jaxfix.pip.runner import Pip
from jaxfix.rules.causes import Cause
from jaxfix.system import process
from jaxfix.system.files import nearest_existing


def environment_at(destination: Destination, user: bool, pip: Pip) -> Environment:
    """`pip` is that of the interpreter's own environment."""
    layout = _layout(destination, user, pip)
    obstacle = nearest_existing(layout.purelib)
    if not os.path.isdir(obstacle):
        raise BadInput(f"{obstacle} is not a folder, so {listed(destination.flags)} cannot be used.", "Name another.")
    return survey.of_destination(pip.environment, destination, layout, user)


def _layout(destination: Destination, user: bool, pip: Pip) -> Layout:
    """Only pip can say: with Debian's Python, for one, the folders of a prefix depend on pip's version."""
    target = destination.target and os.path.realpath(destination.target)
    options = {"user": user, "home": target, "prefix": destination.prefix, "root": destination.root}
    given = json.dumps({name: value for name, value in options.items() if value})
    program = pip.program()
    done = process.run([program.python, "-B", process.probe_path("scheme"), program.location, given], timeout=60)
    try:
        layout = Layout(*map(os.path.realpath, json.loads(done.out.rpartition("jaxfix-probe ")[2].partition("\n")[0])))
    except ValueError:
        detail = one_line(done.err.strip().rpartition("\n")[2]) or f"it {done.ending}"
        message = f"pip cannot say where {listed(destination.flags)} puts packages: {detail}."
        raise JaxfixError(Cause.PIP_FAILED, message, "Upgrade pip, or install into a virtual environment.") from None
    if target:  # pip fills a temporary home, and then moves its modules up beside bin
        layout = layout._replace(purelib=target, platlib=target)
    return layout._replace(headers=os.path.dirname(layout.headers))
