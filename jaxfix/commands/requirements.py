"""`jaxfix requirements`: the plan as a file for plain pip or uv, or a check of such a file."""

from __future__ import annotations

import os

from jaxfix.base.text import command_line, listed
from jaxfix.commands import elsewhere, show
from jaxfix.commands.planning import Planning
from jaxfix.commands.session import Session, fetch_text
from jaxfix.export import pinfile
from jaxfix.install import apply
from jaxfix.install.gather import Gathered
from jaxfix.model import names
from jaxfix.model.errors import BadInput, Refusal
from jaxfix.pip import fetch, report
from jaxfix.planner import extras
from jaxfix.planner.needs import need_from
from jaxfix.planner.records import Plan
from jaxfix.request.entries import Entry, Reader
from jaxfix.request.settings import as_url
from jaxfix.system.files import write_atomically

_WRITE_AGAIN = "Write it again: run `jaxfix requirements -o FILE` with the same target."
# Options that change where the file goes or what is said, and not what is in it.
_NOT_IN_HEADER = (
    "output",
    "json",
    "quiet",
    "verbose",
    "no-color",
    "check",
    "offline",
    "proxy",
    "cache-dir",
    "no-cache-dir",
)


def main(session: Session) -> int:
    output = session.options.one("output")
    output = None if output in ("-", "/dev/stdout") else output
    session.console.stdout_taken = True
    session.look_around()
    if "check" in session.options:
        return _check(session, output)
    constraints = session.settings.choice("format", "requirements", "constraints") == "constraints"
    hashing = "generate-hashes" in session.options
    if output:
        _guard_inputs(session, output)
    carried = [] if constraints else _carried(session)
    if hashing and carried:
        raise BadInput(
            f"jaxfix does not pin {listed(entry.text for entry in carried[:3])}, and pip wants hashes for all or none.",
            "Write the stack with --format constraints, and give that to `pip-compile --generate-hashes` or uv.",
        )
    planning = elsewhere.planning(session, fetching=False)
    gathered = planning.plan(always_jax=True)
    hashes: dict[str, list[str]] = {}
    if hashing:
        gathered, hashes = _hashed(planning, gathered)
    plan = gathered.plan
    header = [f"{show.headline(plan)}.", f"Target: {show.target_text(plan)}.", f"Made by: {_command(session)}"]
    contents = pinfile.Contents(plan, header, carried, _find_links(planning, plan), hashes)
    text = pinfile.render(contents)
    for warning in plan.warnings:
        session.console.warn(warning)
    if output:
        write_atomically(output, text)
        session.console.say(f"Wrote {output}: {show.headline(plan)}.")
    elif not session.console.as_json:
        session.console.raw(text)
    session.console.document({**show.plan_json(gathered, planning.notes), "text": text})
    show.notice(session.console, plan)
    return 0


def _guard_inputs(session: Session, output: str) -> None:
    if (os.path.exists(output) and not os.path.isfile(output)) or not os.path.isdir(
        os.path.dirname(os.path.abspath(output))
    ):
        raise BadInput(f"No file can be written at {output}.", "Give -o a file name in a folder that exists.")
    if session.request and os.path.exists(output):
        for path in filter(os.path.exists, session.input_files):
            if os.path.samefile(path, output):
                raise BadInput(f"{output} is one of this command's inputs.", "Write to another file.")


def _carried(session: Session) -> list[Entry]:
    carried = [entry for entry in session.request.wanted if not entry.ours]
    theirs = extras.read(need_from(e.requirement) for e in session.request.wanted if e.ours and e.requirement).for_pip
    return carried + [Entry(f"jax[{','.join(theirs)}]")] * bool(theirs)


def _command(session: Session) -> str:
    words = ["jaxfix", "requirements"]
    for name, values in session.options.values.items():
        takes_value = session.table[name].takes_value
        for value in values if name not in _NOT_IN_HEADER else ():
            words += [f"--{name}", pinfile.without_login(value)] if takes_value else [f"--{name}"]
    return command_line(*words, *map(pinfile.without_login, session.arguments))


def _find_links(planning: Planning, plan: Plan) -> str | None:
    jaxlib = next(pin for pin in plan.packages if pin.name == "jaxlib")
    if "+cuda" not in jaxlib.version:
        return None
    url = jaxlib.files[0].url if jaxlib.files else None
    page = planning.offer.pages_of.get(url, url) if url else planning.offer.legacy_page
    return page and as_url(page)


def _hashed(planning: Planning, gathered: Gathered) -> tuple[Gathered, dict[str, list[str]]]:
    """Hashes come from the index. A file that has none there is fetched and hashed."""
    session = planning.session
    if gathered.plan.unpinned:
        raise BadInput(f"The index does not cover {listed(gathered.plan.unpinned)}.", "Use --format constraints.")
    if any("+cuda" in pin.version for pin in gathered.plan.changes) and planning.offer.read_legacy_page():
        gathered = planning.plan(always_jax=True)

    def digests(gathered: Gathered) -> dict[str, list[str]]:
        plan = gathered.plan
        known = {pin.name: [f"sha256:{file.sha256}" for file in pin.files if file.sha256] for pin in plan.changes}
        parcels = [parcel for parcel in apply.stack_parcels(plan, (), {}) if not parcel.file.sha256]
        if parcels:
            session.console.step(f"Fetching {listed(parcel.name for parcel in parcels)} to hash it")
            flags = report.foreign_flags(plan.target.platform)
            for name, path in fetch.fetch(parcels, session.scratch(), planning.pip, session.console, flags).items():
                known[name].append(f"sha256:{fetch.digest(path)}")
        return known

    return planning.fetched(gathered, digests, always_jax=True)


def _check(session: Session, output: str | None) -> int:
    """A file suits the target if planning from its pins changes none of them and adds nothing."""
    paths = [output] if output else [session.arguments.pop()] if session.arguments else []
    reader = Reader(session.settings, fetch_text)
    for path in paths:
        reader.read(path, constraint=False)
    if not paths and "requirement" not in session.options:
        raise BadInput("--check needs a file.", "For example: jaxfix requirements --check requirements.txt --cuda 12")
    label = listed(paths or session.options.every("requirement"))
    listed_there = [entry for entry in (reader.entries if paths else session.request.wanted) if entry.ours]
    plain = [entry._replace(hashes=()) for entry in (*listed_there, *session.request.entries) if entry.ours]
    request = session.request._replace(entries=tuple(plain))
    if any(entry.name.startswith("nvidia-cudnn") for entry in listed_there):
        request = request._replace(libs=request.libs or "pip")
    planning = elsewhere.planning(session, fetching=False, request=request)
    try:
        plan = planning.plan(always_jax=True).plan
    except Refusal as refusal:
        reason = refusal.message.replace("No JAX can work here. The nearest is ", "").replace("you asked for", "it has")
        raise Refusal(refusal.cause, f"{label} does not suit the target: {reason}", _WRITE_AGAIN) from None
    markers = plan.target.platform.markers()
    exact = {
        entry.name: spec.version
        for entry in listed_there
        if entry.requirement and names.applies(entry.requirement, markers)
        for spec in entry.requirement.specifier
        if spec.operator in ("==", "===") and "*" not in spec.version
    }
    wrong = [f"{n}=={v}" for n, v in plan.pins.items() if names.version(exact.get(n, "0")) != names.version(v)]
    surplus = [name for name in exact if names.plugin_major(name) and name not in plan.pins]
    if wrong or surplus:
        for_gpu = extras.read(need_from(entry.requirement) for entry in listed_there if entry.requirement).gpu
        cause = (
            "cpu-only-jaxlib"
            if plan.target.gpu and not for_gpu
            else "nvidia-wheel-drift"
            if for_gpu
            else "version-skew"
        )
        fault = (
            f"it does not pin {listed(wrong[:6])}{' and more' * (len(wrong) > 6)}"
            if wrong
            else f"it names {surplus[0]}"
        )
        raise Refusal(cause, f"{label} does not suit the target: {fault}.", _WRITE_AGAIN)
    session.console.say(f"{label} suits the target: {show.headline(plan)}.", "green")
    for warning in plan.warnings:
        session.console.warn(warning)
    session.console.document(show.plan_json(Gathered(plan), planning.notes))
    return 0
