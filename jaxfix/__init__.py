"""Install the JAX that works on this machine's GPU, and prove it."""

__version__ = "0.1.0"
__all__ = [
    "BadInput", "Check", "CheckFailed", "Driver", "Finding", "Gpu", "InstallResult", "JaxfixError", "Machine", "Plan",
    "Program", "Refusal", "Toolkit", "Verification", "detect", "install", "load_ipython_extension", "plan", "verify",
]  # fmt: skip

TYPE_CHECKING = False  # importing typing for it would take longer than all the rest
if TYPE_CHECKING:
    from jaxfix.embedded.api import detect, install, plan, verify
    from jaxfix.embedded.errors import BadInput, CheckFailed, JaxfixError, Refusal
    from jaxfix.embedded.magic import load_ipython_extension
    from jaxfix.embedded.records import (
        Check,
        Driver,
        Finding,
        Gpu,
        InstallResult,
        Machine,
        Plan,
        Program,
        Toolkit,
        Verification,
    )  # fmt: skip
else:

    def __getattr__(name):
        """The API is loaded on first use."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from jaxfix.embedded import api, errors, magic, records

        return next(vars(module)[name] for module in (records, errors, api, magic) if name in vars(module))

    def __dir__():
        return sorted({*globals(), *__all__})
