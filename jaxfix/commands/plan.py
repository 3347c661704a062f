"""`jaxfix plan`: what an install would do, and why."""

from __future__ import annotations

from jaxfix.commands import show
from jaxfix.commands.planning import Planning
from jaxfix.commands.session import Session


def main(session: Session) -> int:
    session.look_around()
    environment = session.imagined() or session.environment
    if "machine" in session.options and any(m.arch != environment.platform.arch for m in session.machines):
        environment = environment.emptied()._replace(executable="")
    planning = Planning(session, environment, session.machines, fetching=False)
    gathered = planning.plan()
    show.plan(session.console, gathered, environment, session.machines)
    session.console.document(show.plan_json(gathered, planning.notes))
    show.notice(session.console, gathered.plan)
    return 0
