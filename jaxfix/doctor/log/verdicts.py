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

_BARE = "error"  # the kind of a message that was pasted without its class
_OF_THE_SURROUNDINGS = ("KeyboardInterrupt", "MemoryError", "PermissionError", "FileNotFoundError")
_OF_A_MISFIT = ("AttributeError", "ImportError", "TypeError")
_OF_A_BROKEN_RELEASE = ("NameError", "UnboundLocalError")
_OF_THE_RUNTIME = ("XlaRuntimeError", "JaxRuntimeError", "MLIRError", "RuntimeError", "OSError", _BARE)
_OF_PACKAGES = r"Import|Module|Version|Distribution|Package|Dependency"  # in the name of an exception's class
_PLAIN_WORDS = ("attr", "packaging", "six", "tree")  # as well as modules
_STARTS_A_PROGRAM = r"__main__\.py$|_launcher\.py$"
# What a message speaks of.
_A_FAILURE = (
    r"(?i)error:(?! ?\d)|fail(?:ed|ure|s)\b(?!=|: ?\d)|cannot|could not|unable|invalid|unsupported|incompatible"
    r"|too (?:many|few)"
)
_AN_INSTALLER = r"(?i)\b(?:pip|pypi|conda|poetry|wheels?|requirements?|install(?:ed|ing|ation)?|setup\.py)\b"
_XLA = r"(?i)\b(?:INTERNAL|UNKNOWN|UNIMPLEMENTED|FAILED.PRECONDITION|UNAVAILABLE|ABORTED|NOT.FOUND): |\bjaxlib/|\bmlir"
_CUDA = r"(?i)(?<![a-z])(?:cuda|cudnn|cu(?:blas|fft|solver|sparse|bin)|nccl|ptx|nvidia|triton)|/gpu/|\bgpus?\b"
_TPU = r"(?i)(?<![a-z])(?:lib)?tpus?(?![a-z])"
_NO_GPU = (
    r"(?i)\bno (?:\w+ )?gpus?\b|gpus? (?:is |was )?not (?:found|available|detected)|(?:using|back to) (?:the )?cpu"
)
_ASKS_FOR_A_GPU = r"""(?:default_backend|devices|platform)\b.*['"](?:gpu|cuda)['"]"""
_ABSENCE = r"(?i)not (?:found|installed|available)|\binstall\b"
_VALUES = r"(?i)\b(?:shapes?|broadcast\w*|dimensions?|dtypes?|\w*tracers?|traced|pytree|hashable|axis|axes|nan)\b"
_AN_INTERFACE = r"(?i)\b(?:apis?|argument|parameter|option|function|method|support\w*|version|deprecated|instead)\b"
_RELEASES = r"(?i)previous (?:releases|versions)|\bas of \w+ v?\d+\.\d|unsupported version"
_A_VARIABLE = r"\b[A-Z]{2,}_[A-Z_\d]+\b"
_A_COMPILED_FILE = r"\.(?:so|dylib|pyd)\b"
_SECRETS = r"[\w.+-]{1,60}@[\w-]{1,60}\.[\w.]{2,60}|\b(?=[\w-]{0,40}\d)[A-Za-z\d][\w-]{23,}"


def quote_of(printed: Printed) -> str:
    """The message is anybody's, so what looks like an address or a key is left out."""
    whole = printed.message if printed.kind == _BARE else f"{printed.kind}: {printed.message}"
    return re.sub(_SECRETS, "…", for_quoting(whole.partition("\n")[0].rstrip(": ")))


def bare_error_in(text: str) -> Printed | None:
    """The first line that reads as an error or as a warning of one."""
    signs = (_A_FAILURE, _NO_GPU, "(?:Deprecation|Future)Warning")
    line = next((line for line in text.split("\n") if any(re.search(sign, line) for sign in signs)), None)
    return Printed(_BARE, line.strip(), ()) if line else None


def of_packages(printed: Printed, owners: Owners, resolver: Resolver) -> Sighting | None:
    """A package says by itself that versions are the trouble, or fails before the program has asked anything of it."""
    calls, quote = owners.calls(printed.frames), quote_of(printed)
    raiser, importing = caller_of(None, calls), _being_imported(calls)
    if printed.kind in _OF_THE_SURROUNDINGS or (raiser == PROGRAM and printed.kind not in _OF_THE_RUNTIME):
        return None
    if printed.kind == _BARE and "Warning: " in quote and re.search("(?i)deprecat", quote):
        return Sighting(rule_of("deprecation"), quote)
    if printed.kind == _BARE and re.search(_AN_INSTALLER, quote) and not re.search(_CUDA, quote):
        return Sighting(rule_of("installer-failed"), quote)
    if importing and re.search(STRICTER_PYTHON, quote):
        return lacks.for_another_python(importing, f"{importing} was written for an older Python.", quote, True)
    if importing and re.search(NEEDS_A_NEWER_PYTHON, quote):
        return lacks.for_another_python(importing, f"{importing} was written for a newer Python.", quote, False)
    if printed.kind == "ImportError" and re.search(_A_COMPILED_FILE, quote):
        owner = raiser if raiser.is_installed else owners.of_path(printed.message)
        words = "jax" if owner.is_jax else owner.project or "NAME"
        return Sighting(rule_of("did-not-load"), quote, {"provider": str(owner), "words": words})
    if raiser.is_jax and "incompatible function arguments" in quote:
        return Sighting(rule_of("version-skew").unsure(), quote)
    named = _package_named_in(printed.message.partition("\n")[0], raiser, owners)
    is_of_packages = re.search(_OF_PACKAGES, printed.kind)
    if named and is_of_packages and re.search(_ABSENCE, quote) and not re.search(r"\d\.\d", quote):
        values = {"asker": str(raiser), "module": named.module, "words": named.project}
        return Sighting(rule_of("absent-package").unsure(), quote, values)
    judged = _in_its_own_words(printed, calls, named) or (importing and _on_import(printed, importing, calls))
    if not judged and (is_of_packages or (raiser.is_installed and printed.kind in _OF_A_BROKEN_RELEASE)):
        judged = Misfit(raiser, named), f"{raiser} does not find what it expects of {named or 'a package beside it'}."
    if not judged:
        return None
    seen = misfits.advise(*judged, quote, resolver)
    return seen._replace(rule=seen.rule.unsure())


def _package_named_in(message: str, raiser: Package, owners: Owners) -> Package | None:
    words = re.findall(r"(?<![\w/.])[a-z]\w+(?![\w/])", message.lower())
    packages = (owners.of_module(word) for word in words if word not in _PLAIN_WORDS)
    return next((package for package in packages if package.project and package != raiser), None)


def _in_its_own_words(printed: Printed, calls: Sequence[Call], named: Package | None) -> tuple[Misfit, str] | None:
    message, raiser = printed.message.partition("\n")[0], caller_of(None, calls)
    wanted = named and re.search(
        rf"(?i){re.escape(named.module)}[ `(]{{0,3}}(?:version[a-z ]{{0,20}})?(>=|<=|<|>|==)? ?v?(\d+(?:\.\d+)+)",
        message,
    )
    if named and wanted and re.search(messages.WANTS_ANOTHER, message):
        bound = wanted[1] + wanted[2] if wanted[1] in (">=", "<=", "<") else ""
        return Misfit(raiser, named, bound), f"{raiser} needs another release of {named}."
    is_gone = re.search(messages.WAS_TAKEN_AWAY, message) and re.search(_AN_INTERFACE, message)
    provider = raiser if raiser.is_installed else named
    if provider and (is_gone or re.search(_RELEASES, printed.message)):
        user = caller_of(provider, calls)
        return Misfit(user, provider), f"{user} was written for another release of {provider}."
    return None


def _on_import(printed: Printed, importing: Package, calls: Sequence[Call]) -> tuple[Misfit, str] | None:
    """A package reads variables too as it is imported."""
    other = None if calls[0].package == importing else calls[0].package
    if re.search(_A_VARIABLE, printed.message) or not (other or printed.kind in _OF_A_MISFIT):
        return None
    summary = f"{importing} fails as it is imported, so it does not fit {other or 'a package beside it'}."
    return Misfit(importing, other), summary


def _being_imported(calls: Sequence[Call]) -> Package | None:
    """The innermost package whose top-level code was running. IPython names no function for that."""
    for package, frame in calls:
        if package == PROGRAM:
            return None
        if frame.function == "<module>" or (frame.line and not frame.function):
            return None if re.search(_STARTS_A_PROGRAM, frame.path) else package
    return None


def of_a_device(printed: Printed, owners: Owners) -> Sighting | None:
    """The text shows only where it failed, so any surer fault explains it."""
    message, calls = printed.message.partition("\n")[0], owners.calls(printed.frames)
    is_a_check = caller_of(None, calls) == PROGRAM and re.search(_ASKS_FOR_A_GPU, calls[0].frame.code)
    if is_a_check or re.search(_NO_GPU, message):
        return Sighting(rule_of({"wording": "no-cuda-backend", "rank": "fallback"}), quote_of(printed))
    signs = {_TPU: "tpu-failed", _CUDA: "cuda-failed", _XLA: "xla-failed"} if printed.kind in _OF_THE_RUNTIME else {}
    wording = next((wording for sign, wording in signs.items() if re.search(sign, f"{message} {printed.kind}")), None)
    return Sighting(rule_of(wording), quote_of(printed), was_raised=printed.kind != _BARE) if wording else None


def as_the_programs_own(printed: Printed, owners: Owners, is_beside_a_fault: bool) -> Sighting | None:
    """None for an error about packages or releases: the text then does not show that the install is sound."""
    message, calls = printed.message.partition("\n")[0], owners.calls(printed.frames)
    if re.search(_OF_PACKAGES, printed.kind) or re.search(_RELEASES, printed.message):
        return None
    own = next((frame for package, frame in calls if package == PROGRAM and frame.line), None)
    place = "what your program passes to the call that failed"
    if own:
        place = f"line {own.line} of {for_quoting(posixpath.basename(own.path))}"
    raiser = caller_of(None, calls)
    is_raised_there = raiser == PROGRAM and printed.kind not in (*_OF_A_MISFIT, *_OF_THE_RUNTIME)
    is_a_librarys_class = not hasattr(builtins, printed.kind) and printed.kind not in _OF_THE_RUNTIME
    is_of_its_use = bool(is_a_librarys_class or re.search(_VALUES, message)) and not re.search(_CUDA, message)
    wording = "no-sign-in-a-library" if raiser.project else "no-sign"
    if (is_of_its_use or is_raised_there) and not is_beside_a_fault:
        wording = "programs-own"
    values = {"kind": printed.kind, "place": place, "library": "jax" if raiser.is_jax else raiser.project}
    # What the program raises by itself may follow from a fault, so that goes first.
    return Sighting(rule_of(wording), quote_of(printed), values, was_raised=is_of_its_use and not is_raised_there)
