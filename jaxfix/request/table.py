"""Every option that jaxfix accepts, its own and pip's. The table in docs/installing.md is generated from this one."""

from __future__ import annotations

import enum
import re
from typing import NamedTuple

from jaxfix.model.errors import BadInput


class Handling(enum.Enum):
    """What jaxfix does with an option."""

    OWN = enum.auto()
    READ = enum.auto()  # jaxfix acts on it, as pip would
    NETWORK = enum.auto()  # given to every pip that jaxfix runs
    BUILD = enum.auto()  # holds outside the stack: for the choice of a file, and for the pip that builds it
    IGNORED = enum.auto()
    REFUSED = enum.auto()


class Option(NamedTuple):
    """One option, by its long name."""

    name: str
    takes_value: bool
    handling: Handling
    short: str = ""
    repeats: bool = False


def _options(handling: Handling, spec: str) -> list[Option]:
    """Words such as `f:find-links=*`: a short form, the name, `=` for a value and `*` if it repeats."""
    found = re.findall(r"(?:(\w):)?([\w-]+)(=?)(\*?)", spec)
    return [Option(name, bool(value), handling, short, bool(many)) for short, name, value, many in found]


_DESCRIBE_IT = "Describe the other machine with --machine FILE and --python-version, on plan, requirements or download."
# The options of pip that jaxfix refuses, and what to do in their place.
INSTEAD = {
    **dict.fromkeys(("platform", "implementation", "abi"), _DESCRIBE_IT),
    "report": "Use --json.",
}
PIP_OPTIONS = (
    *_options(
        Handling.READ,
        """r:requirement=* c:constraint=* e:editable=* U:upgrade upgrade-strategy= force-reinstall I:ignore-installed
        no-deps only-deps pre user no-user dry-run compile no-compile require-hashes no-require-hashes
        no-warn-conflicts break-system-packages require-virtualenv isolated q:quiet* v:verbose* no-color
        progress-bar= uploaded-prior-to= group=* requirements-from-script=* all-releases=* only-final=*
        t:target= prefix= root=""",
    ),
    *_options(
        Handling.NETWORK,
        """i:index-url= extra-index-url=* no-index f:find-links=* trusted-host=* proxy= cert= client-cert= retries=
        resume-retries= timeout= cache-dir= no-cache-dir keyring-provider= no-input exists-action=* log= use-feature=*
        debug no-proxy-env refresh-package=*""",
    ),
    *_options(
        Handling.BUILD,
        """prefer-binary no-binary=* only-binary=* no-build-isolation use-pep517 no-use-pep517 src=
        check-build-dependencies C:config-settings=* global-option=* build-constraint=* no-clean
        ignore-requires-python""",
    ),
    *_options(
        Handling.IGNORED,
        """disable-pip-version-check no-python-version-warning no-warn-script-location root-user-action=
        use-deprecated=*""",
    ),
    *_options(Handling.REFUSED, "platform=* implementation= abi=* report="),
)
OWN_OPTIONS = _options(
    Handling.OWN,
    """python= python-version= machine=* cuda= driver= gpu=* rocm= tpu cpu libs= legacy-index= allow=* offline
    installer= relax persist code=* exclude-newer= ignore-project-indexes require-gpu no-verify keep json
    venv= prove= prove-for= h:help""",
)
COMMAND_OPTIONS = {
    "requirements": _options(Handling.OWN, "o:output= generate-hashes format= check installed"),
    "download": _options(Handling.OWN, "d:dest="),
    "doctor": _options(Handling.OWN, "log= here"),
    "completion": _options(Handling.OWN, "bash zsh fish"),
    "run": _options(Handling.OWN, "print forget"),
}
ALIASES = {
    "default-timeout": "timeout", "no-dependencies": "no-deps", "pypi-url": "index-url", "require-venv":
    "require-virtualenv", "log-file": "log", "local-log": "log", "source": "src", "source-dir": "src",
    "source-directory": "src", "only-dependencies": "only-deps", "output-file": "output",
}  # fmt: skip
# A pasted value of one of these is straightened. That of any other may be a path, and stays as it was typed.
NEVER_A_PATH = frozenset({
    "cuda", "driver", "gpu", "rocm", "libs", "allow", "installer", "python-version", "format", "hash", "no-binary",
    "only-binary", "all-releases", "only-final", "refresh-package", "uploaded-prior-to", "exclude-newer",
    "prove-for",
})  # fmt: skip
# Each of these names a list of requirements, which may be empty.
LISTS = ("requirement", "group", "requirements-from-script")
HASH = Option("hash", True, Handling.READ, repeats=True)

# The pairs of options that undo each other.
# To keep their order, both options of a pair are filed under one key, with values such as "no-binary=:all:".
BINARY, RELEASES = "binary", "releases"
PAIRED = {"only-binary": BINARY, "no-binary": BINARY, "all-releases": RELEASES, "only-final": RELEASES}


def filed(option: str, value: str) -> tuple[str, str]:
    """The key and the value by which the settings hold any option."""
    if option not in PAIRED:
        return option, value
    if value.startswith("-"):
        raise BadInput(f"--{option} needs a value.", "Give it :all:, :none: or names with commas between them.")
    return PAIRED[option], f"{option}={value}"
