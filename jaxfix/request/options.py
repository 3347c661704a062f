"""Give settings their types, and reject those that make no sense."""

from __future__ import annotations

import os
import re
from typing import Iterable, Iterator, Sequence

from jaxfix.base.text import excerpt, listed
from jaxfix.model import names
from jaxfix.model.dating import Cutoff
from jaxfix.model.environment import Destination
from jaxfix.model.errors import BadInput
from jaxfix.model.options import InstallerName, InstallOptions, PipOptions, Sources
from jaxfix.model.platforms import Platform
from jaxfix.model.request import Entry, Request
from jaxfix.model.stack import Libs
from jaxfix.request import addresses, program, selections, table
from jaxfix.request.entries import folder_of
from jaxfix.request.gpu_names import parse_gpu
from jaxfix.request.settings import BY_NAME, Settings, variable_for
from jaxfix.request.table import LISTS, PIP_OPTIONS, Handling, Option
from jaxfix.rules.causes import Cause, explanations
from jaxfix.system.urls import as_url

_NUMBERS = {"timeout": r"(?:\d{0,9}\.)?\d{1,9}", "retries": r"\d{1,9}", "resume-retries": r"\d{1,9}"}
# jaxfix acts on these itself, unless the whole request goes to pip.
_SHAPE_RESOLUTION = (
    *("upgrade", "force-reinstall", "ignore-installed", "no-deps", "pre"),
    *("require-hashes", "no-require-hashes", "upgrade-strategy"),
)


def request_of(settings: Settings, entries: tuple[Entry, ...] = ()) -> Request:
    _check_numbers(settings)
    for name in addresses.URL_OPTIONS:
        for value in settings.every(name):
            addresses.check(value, f"--{name} ")
    gpus = [parse_gpu(name) for value in settings.every("gpu") for name in value.split(",")]
    request = Request(
        entries,
        cpu="cpu" in settings,
        cuda=_cuda(settings.one("cuda")),
        driver=_driver(settings.one("driver")),
        gpus=tuple(gpu for gpu in gpus if not gpu.startswith("gfx")),
        rocm=_rocm(settings.one("rocm")),
        amd_gpus=tuple(gpu for gpu in gpus if gpu.startswith("gfx")),
        tpu="tpu" in settings,
        libs=_libs(settings),
        allow=frozenset(_cause(word) for value in settings.every("allow") for word in value.replace(",", " ").split()),
        upgrade="upgrade" in settings,
        eager=settings.choice("upgrade-strategy", "eager", "only-if-needed", "to-satisfy-only") == "eager",
        force=_reinstalls(settings),
        no_deps="no-deps" in settings,
        only_deps="only-deps" in settings,
        require_hashes=_requires_hashes(settings, entries),
        pre="pre" in settings,
        prereleases=selections.selection(settings.every(table.RELEASES)),
        wheels=selections.selection(settings.every(table.BINARY)),
        prefer_wheels="prefer-binary" in settings,
        any_python="ignore-requires-python" in settings,
        relax="relax" in settings,
        persist="persist" in settings,
        cutoff=_as_of(_cutoff(settings)),
        own_cutoffs=dict(map(_own_cutoff, reversed(settings.every("exclude-newer-package")))),
        code=code_of(settings, entries),
        code_leads="code" in settings or "venv" in settings,
    )
    if request.cpu and request.declared:
        raise BadInput("--cpu contradicts --cuda, --driver, --gpu, --rocm and --tpu.", "Give one or the other.")
    if len(request.all_declared) > 1:
        kinds = listed(accelerator.label for accelerator in request.all_declared)
        raise BadInput(f"The options describe {kinds}, but an environment holds one kind of build.", "Keep to one.")
    return request


def sources_of(settings: Settings) -> Sources:
    timeout, retries = _number(settings, "timeout"), _number(settings, "retries")
    bundle = settings.one("cert") or os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
    return Sources(
        index_url=settings.one("index-url"),
        extra_index_urls=tuple(dict.fromkeys(settings.every("extra-index-url"))),
        find_links=tuple(dict.fromkeys(settings.every("find-links"))),
        legacy_index=settings.one("legacy-index"),
        no_index="no-index" in settings,
        offline="offline" in settings,
        trusted_hosts=settings.every("trusted-host"),
        proxy=settings.one("proxy"),
        cert=_path(bundle),
        client_cert=_path(settings.one("client-cert")),
        no_cache="no-cache-dir" in settings,
        refresh=selections.projects(settings.every("refresh-package")),
        no_proxy_env="no-proxy-env" in settings,
        keyring_provider=settings.one("keyring-provider"),
        timeout=float(timeout) if timeout else None,
        retries=int(retries) if retries else None,
    )


def pip_options_of(settings: Settings) -> PipOptions:
    if "only-deps" in settings and "no-deps" in settings:
        raise BadInput("--only-deps contradicts --no-deps.", "Give one or the other.")
    building = [*_flags(settings, (option for option in PIP_OPTIONS if option.handling is Handling.BUILD))]
    building += (f"--{value}" for value in settings.every(table.BINARY))
    resolving = [*_flags(settings, (BY_NAME[name] for name in _SHAPE_RESOLUTION))]
    resolving += (f"--{value}" for value in settings.every(table.RELEASES))
    return PipOptions(
        sources=sources_of(settings),
        isolated="isolated" in settings,
        verbosity=len(settings.every("verbose")),
        timeout=settings.one("timeout"),
        retries=settings.one("retries"),
        uploaded_prior_to=_cutoff(settings),
        ignore_installed="ignore-installed" in settings,
        compile="compile" in settings,
        no_compile="no-compile" in settings,
        warn_conflicts="no-warn-conflicts" not in settings,
        break_system_packages="break-system-packages" in settings,
        require_virtualenv="require-virtualenv" in settings,
        has_src="src" in settings,
        has_files=any(name in settings for name in LISTS),
        configuration=settings.in_place_of_files,
        variables=dict(_variables(settings)),
        build_flags=tuple(building),
        resolve_flags=(*building, *resolving),
    )


def install_options_of(settings: Settings) -> InstallOptions:
    if "require-gpu" in settings and "no-verify" in settings:
        raise BadInput("--require-gpu contradicts --no-verify.", "Give one or the other.")
    chosen = InstallOptions("no-verify" not in settings, "require-gpu" in settings, "keep" in settings)
    if "prove" in settings:
        return program.options_of(settings, chosen)
    if "prove-for" in settings:
        raise BadInput("--prove-for needs a program.", 'Add one, such as --prove "python train.py".')
    return chosen


def installer_of(settings: Settings) -> InstallerName | None:
    name = settings.choice("installer", *InstallerName)
    return InstallerName(name) if name else None


def user_site_of(given: Settings, configured: Settings) -> bool | None:
    """Whether the user site was asked for or against. None leaves it to pip's own rule."""
    for settings in (given, configured):
        if "no-user" in settings:
            return False
        if "user" in settings:
            return True
    return None


def destination_of(settings: Settings, user: bool | None) -> Destination:
    """As with pip, an empty value cancels a configured one."""
    destination = Destination(*(settings.one(name) or "" for name in Destination._fields))
    given = {"user": user, **destination._asdict()}
    # pip takes the last pair, and then leaves the target empty.
    for one, other in (("target", "user"), ("prefix", "user"), ("target", "prefix"), ("target", "root")):
        if given[one] and given[other]:
            raise BadInput(
                f"--{one} cannot be combined with --{other}.",
                "Give one or the other. `pip config list` shows any that come from pip's configuration.",
            )
    return destination


def with_python_version(platform: Platform, typed: str) -> Platform:
    match = re.fullmatch(r"3\.?([0-9]{1,2})(?:\.([0-9]{1,3}))?(t?)", typed.strip())
    if not match:
        raise BadInput(f"--python-version cannot be {typed!r}.", "Give one such as 3.12, or 3.14t.")
    minor, patch, free_threaded = match.groups()
    if patch:
        return platform.with_python(int(minor), int(patch), bool(free_threaded))
    return platform.with_python(int(minor), free_threaded=bool(free_threaded))


def _cutoff(settings: Settings) -> str | None:
    """Of two dates, the earlier one satisfies both."""
    moments = (_moment(name, settings.one(name) or "") for name in ("uploaded-prior-to", "exclude-newer"))
    return min(filter(None, moments), default=None)


def _moment(option: str, typed: str) -> str | None:
    if typed.lower() in ("", "false"):  # which is how uv's settings turn a date off
        return None
    from jaxfix.request import dates  # at the top, it would slow every plan

    return dates.cutoff(option, typed)


def _as_of(moment: str | None) -> Cutoff:
    return Cutoff(moment[:10], moment=moment) if moment else Cutoff()


def _own_cutoff(text: str) -> tuple[str, Cutoff]:
    name, _, date = text.partition("=")
    return names.normalise(name), _as_of(_moment("exclude-newer", date))


def code_of(settings: Settings, entries: Sequence[Entry] = ()) -> tuple[str, ...]:
    """The paths given to --code, the scripts that --prove names, and the folder of each project given by path."""
    named = [os.path.expanduser(path) for path in settings.every("code")]
    for path in named:
        if not os.path.exists(path):
            raise BadInput(f"There is nothing at {excerpt(path)!r}.", "Give --code a folder, a script or a notebook.")
    folders = (folder_of(entry) for entry in entries if entry.direct and not entry.constraint)
    return tuple(dict.fromkeys((*program.scripts_of(settings), *named, *filter(None, folders))))


def _requires_hashes(settings: Settings, entries: Sequence[Entry]) -> bool:
    """A lock's hashes are checked, but it may lack what this GPU needs, so they do not demand one for everything."""
    has_hashes = any(entry.hashes and entry.line for entry in entries) and "no-require-hashes" not in settings
    return has_hashes or "require-hashes" in settings


def _check_numbers(settings: Settings) -> None:
    for name in _NUMBERS:
        if settings.one(name) and _number(settings, name) is None:
            raise BadInput(f"--{name} cannot be {settings.one(name)!r}.", "Give a number.")


def _number(settings: Settings, name: str) -> str | None:
    typed = settings.one(name) or ""
    if re.fullmatch(_NUMBERS[name], typed):
        return typed
    return None


def _values_in_force(settings: Settings, option: Option) -> tuple[str, ...]:
    if option.repeats:
        return settings.every(option.name)
    return settings.every(option.name)[-1:]


def _flags(settings: Settings, options: Iterable[Option]) -> Iterator[str]:
    for option in options:
        for value in _values_in_force(settings, option):
            if option.takes_value:
                yield f"--{option.name}={value}"
            else:
                yield f"--{option.name}"


def _variables(settings: Settings) -> Iterator[tuple[str, str]]:
    """The options for every pip, as variables. -f is left out: pip sees only those places that jaxfix can read."""
    for option in PIP_OPTIONS:
        values = _values_in_force(settings, option)
        if option.handling is not Handling.NETWORK or option.name == "find-links" or not values:
            continue
        if option.name in ("index-url", "extra-index-url"):
            values = tuple(as_url(value).replace(" ", "%20") for value in values)
        separator = "," if option.name == "refresh-package" else " "
        yield variable_for(option.name), separator.join(values)
    for name in ("group", "requirements-from-script"):
        if name in settings:  # they have been read, and pip skips a variable that is empty
            yield variable_for(name), ""


def _reinstalls(settings: Settings) -> bool:
    return "force-reinstall" in settings or "ignore-installed" in settings


def _path(typed: str | None) -> str | None:
    if not typed:
        return None
    return os.path.expanduser(typed)


def _libs(settings: Settings) -> Libs | None:
    chosen = settings.choice("libs", "auto", *Libs)
    if chosen in (None, "auto"):
        return None
    return Libs(chosen)


def _rocm(typed: str | None) -> str | None:
    if typed is None:
        return None
    match = re.fullmatch(r"(?:rocm)?[ -]?(([4-9]|[1-3][0-9])(\.[0-9]{1,3}){0,2})(-[0-9]+)?", typed.strip().lower())
    if not match:
        raise BadInput(f"--rocm cannot be {excerpt(typed)!r}.", "Give the target's version, such as 6.4 or 7.2.1.")
    return match[1]


def _cuda(typed: str | None) -> int | None:
    if typed is None:
        return None
    match = re.fullmatch(r"(?:cuda|cu)? ?([12][0-9])(?:\.[0-9.]*)?", typed.strip().lower())
    if not match:
        raise BadInput(f"--cuda cannot be {typed!r}.", "Give a CUDA major: 11, 12 or 13.")
    return int(match[1])


def _driver(typed: str | None) -> str | None:
    if typed is None:
        return None
    match = re.fullmatch(r"r?([1-9][0-9]{2,3}(?:\.[0-9]{1,4}){0,2})", typed.strip().lower())
    if not match:
        raise BadInput(
            f"--driver cannot be {typed!r}.",
            "Give the driver's version, such as 550.54.14 or 550. A CUDA version goes with --cuda.",
        )
    return match[1]


def _cause(word: str) -> Cause:
    known = [cause.value for cause in explanations()]
    if word.lower() in known:
        return Cause(word.lower())
    import difflib

    near = difflib.get_close_matches(word.lower(), known, n=1, cutoff=0.4)
    remedy = "Use the cause that the refusal names, such as driver-too-old."
    if near:
        remedy = f"Did you mean {near[0]}?"
    raise BadInput(f"--allow does not know the cause {word!r}.", remedy)
