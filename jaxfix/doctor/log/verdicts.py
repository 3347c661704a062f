"""Judge an exception whose words nothing explains, by where it was raised."""

from __future__ import annotations

import builtins
import posixpath
import re
from typing import Sequence

from jaxfix.doctor.log import lacks, misfits
from jaxfix.doctor.log.misfits import Misfit, Resolver
from jaxfix.doctor.log.owners import PROGRAM, Call, Owners, Package, caller_of
from jaxfix.doctor.log.rules import Sighting, rule_of
from jaxfix.doctor.log.text import for_quoting
from jaxfix.libraries import messages
from jaxfix.libraries.tracebacks import Printed
from jaxfix.rules.imports import NEEDS_A_NEWER_PYTHON, STRICTER_PYTHON

_NEVER_OF_VERSIONS = ("KeyboardInterrupt", "MemoryError", "PermissionError", "FileNotFoundError")
_OF_THE_RUNTIME = ("XlaRuntimeError", "JaxRuntimeError", "RuntimeError", "OSError")
_OF_PACKAGES = r"Import|Module|Version|Distribution|Package|Dependency"
_PLAIN_WORDS = ("attr", "packaging", "six", "tree")  # as well as modules
_STATUS = r"(?i)(?:INTERNAL|UNKNOWN|FAILED.PRECONDITION|UNAVAILABLE|ABORTED|NOT.FOUND|RESOURCE.EXHAUSTED)\b|jaxlib/"
_OF_A_DEVICE = r"(?i)\b(?:cuda|cudnn|gpus?|tpus?|rocm|backend|driver|plugin)\b"
_STARTS_A_PROGRAM = r"__main__\.py$|_launcher\.py$"
_OF_VALUES = r"(?i)\b(?:shapes?|broadcast\w*|dimensions?|dtypes?|\w*tracers?|traced|pytree|hashable|axis|axes|nan)\b"


def quote_of(printed: Printed) -> str:
    return for_quoting(f"{printed.kind}: {printed.message}".partition("\n")[0].rstrip(": "))


def of_versions(printed: Printed, owners: Owners, resolver: Resolver) -> Sighting | None:
    """A package says by itself that versions are the trouble, or fails before the program has asked anything of it."""
    calls, quote = owners.calls(printed.frames), quote_of(printed)
    packages = list(dict.fromkeys(package for package, _ in calls))
    importing = _being_imported(calls)
    if printed.kind in _NEVER_OF_VERSIONS or packages[:1] == [PROGRAM]:
        return None
    if importing and re.search(STRICTER_PYTHON, quote):
        return lacks.for_another_python(importing, f"{importing} was written for an older Python.", quote, True)
    if importing and re.search(NEEDS_A_NEWER_PYTHON, quote):
        return lacks.for_another_python(importing, f"{importing} was written for a newer Python.", quote, False)
    named = _package_named_in(quote, packages[:1], owners)
    if named and re.search(messages.WANTS_ANOTHER, quote):
        misfit = Misfit(caller_of(None, calls), named, _bound_in(quote, named))
        summary = f"{misfit.user} needs another release of {named}."
    elif re.search(messages.WAS_TAKEN_AWAY, quote) and (packages or named):
        provider = packages[0] if packages else named
        misfit = Misfit(caller_of(provider, calls), provider)
        summary = f"{misfit.user} uses something that {provider} has given up."
    elif importing:
        misfit = Misfit(importing, next((each for each in (packages[0], named) if each and each != importing), None))
        summary = f"{importing} fails as it is imported, so it does not fit {misfit.provider or 'a package beside it'}."
    else:
        return None
    seen = misfits.advise(misfit, summary, quote, resolver)
    return seen._replace(rule=seen.rule.unsure())


def _being_imported(calls: Sequence[Call]) -> Package | None:
    for package, frame in calls:
        is_at_the_top = frame.function == "<module>" or (frame.line and not frame.function and package != PROGRAM)
        if package == PROGRAM or is_at_the_top:
            return None if package == PROGRAM or re.search(_STARTS_A_PROGRAM, frame.path) else package
    return None


def _package_named_in(message: str, but_for: list[Package], owners: Owners) -> Package | None:
    named = (owners.of_module(word) for word in re.findall(r"(?<![\w/.])[a-z]\w+(?![\w/])", message.lower()))
    return next(
        (each for each in named if each.project and each not in but_for and each.module not in _PLAIN_WORDS), None
    )


def _bound_in(message: str, package: Package) -> str:
    match = re.search(rf"(?i){re.escape(package.module)}\W{{0,3}}(?:version)? ?(>=|<=|<|>) ?v?(\d+(?:\.\d+)+)", message)
    return match[1] + match[2] if match else ""


def as_the_programs_own(printed: Printed, owners: Owners) -> Sighting | None:
    """None where a device or an import failed: the text then does not show that the install is sound."""
    first_line = printed.message.partition("\n")[0]
    is_of_a_device = re.match(_STATUS, first_line) or re.search(_OF_A_DEVICE, first_line)
    if re.search(_OF_PACKAGES, printed.kind) or (printed.kind in _OF_THE_RUNTIME and is_of_a_device):
        return None
    calls = owners.calls(printed.frames)
    own = next((frame for package, frame in calls if package == PROGRAM), None)
    place = "what your program passes to the call that failed"
    if own and own.line:
        place = f"line {own.line} of {for_quoting(posixpath.basename(own.path))}"
    is_a_librarys_own = not hasattr(builtins, printed.kind) and printed.kind not in _OF_THE_RUNTIME
    is_its_own = caller_of(None, calls) == PROGRAM and printed.kind not in ("AttributeError", "TypeError")
    is_sure = (is_a_librarys_own or is_its_own or re.search(_OF_VALUES, first_line)) and not is_of_a_device
    seen = Sighting(rule_of("programs-own" if is_sure else "no-sign"), quote_of(printed))
    # What the program raises by itself, such as a failed check for a GPU, may follow from a fault.
    return seen._replace(values={"kind": printed.kind, "place": place}, was_raised=bool(is_sure and not is_its_own))
