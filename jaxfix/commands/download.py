"""`jaxfix download`: the plan's wheels, for an install with no network."""

from __future__ import annotations

import os

from jaxfix.base.text import command_line, size
from jaxfix.commands import elsewhere, show
from jaxfix.commands.session import Session
from jaxfix.install import apply
from jaxfix.install.gather import Gathered
from jaxfix.model.errors import BadInput
from jaxfix.pip import fetch, report, space


def main(session: Session) -> int:
    destination, console = session.options.one("dest"), session.console
    if not destination:
        raise BadInput("`jaxfix download` needs a folder.", "Add -d DIR.")
    folder = os.path.abspath(os.path.expanduser(destination))
    if os.path.exists(folder) and not os.path.isdir(folder):
        raise BadInput(f"{destination} is not a folder.", "Give -d a folder; it need not exist yet.")
    session.look_around()
    planning = elsewhere.planning(session, fetching=True)
    first = planning.plan(always_jax=True)
    show.plan(console, first, planning.environment, planning.machines)
    pip, platform = planning.pip, first.plan.target.platform
    flags = [] if session.environment.platform.stands_for(platform) else report.foreign_flags(platform)

    def bring(gathered: Gathered) -> dict[str, str]:
        work = apply.work_for(gathered, planning.request.entries, planning.offer.pages_of, only_deps=False)
        parcels = [*work.stack, *(parcel._replace(build=not flags) for parcel in work.others)]
        short = space.shortage(space.to_fetch(parcels, folder))
        if short:
            raise short
        os.makedirs(folder, exist_ok=True)
        console.step(f"Fetching {len(parcels)} wheels")
        wheels = fetch.fetch(parcels, folder, pip, console, flags, borrow=False)
        if work.direct:
            arguments = ["wheel", "--no-deps", "--wheel-dir", folder, *pip.build_flags()]
            pip.check([*arguments, *report.as_arguments(work.direct, session.scratch())], "build the requirements")
        return wheels

    gathered, wheels = planning.fetched(first, bring, always_jax=True)
    chosen = gathered.plan
    target = ["--cpu"] if chosen.backend == "cpu" else ["--cuda", (chosen.backend or "")[4:]]
    others = [item.dist.name for item in gathered.others if item.requested]
    command = command_line("jaxfix", "install", "--offline", "-f", destination, *target, "jax", *others)
    console.say(
        f"{len(wheels)} wheels, {size(sum(map(os.path.getsize, wheels.values())))}, are in {destination}.", "green"
    )
    console.say(f"On the target, with Python {platform.python_name}, run `{command}`.")
    console.document(
        {**show.plan_json(gathered, planning.notes), "files": sorted(map(os.path.basename, wheels.values()))}
    )
    show.notice(console, chosen)
    return 0
