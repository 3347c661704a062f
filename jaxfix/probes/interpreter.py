"""Print, as JSON, what this interpreter is and where it keeps its packages."""

from __future__ import annotations

import json
import os
import site
import sys
import sysconfig


def main() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    paths = sysconfig.get_paths()
    user_scheme = "osx_framework_user" if getattr(sys, "_framework", "") else os.name + "_user"
    try:
        glibc = (os.confstr("CS_GNU_LIBC_VERSION") or "").partition(" ")[2]
    except (AttributeError, OSError, ValueError):
        glibc = ""
    facts = {
        "python": sys.version_info[:3],
        "implementation": sys.implementation.name,
        "free_threaded": bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
        "platform": sys.platform,
        "machine": os.uname()[4] if hasattr(os, "uname") else sysconfig.get_platform().partition("-")[2],
        "glibc": glibc,
        "prefix": sys.prefix,
        "virtual": sys.prefix != sys.base_prefix or hasattr(sys, "real_prefix"),
        "path": [entry for entry in sys.path if entry and os.path.abspath(entry) != here],
        "paths": paths,
        "user_paths": sysconfig.get_paths(user_scheme) if site.ENABLE_USER_SITE else None,
    }
    # Start-up hooks may print too.
    print("\njaxfix-probe " + json.dumps(facts))


if __name__ == "__main__":
    main()
