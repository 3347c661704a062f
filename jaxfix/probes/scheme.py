"""Print, as JSON, where a pip would put things. The arguments are its location, and its options as JSON."""

from __future__ import annotations

import importlib
import json
import sys


def main() -> None:
    sys.path.insert(0, sys.argv[1])
    scheme = importlib.import_module("pip._internal.locations").get_scheme("project", **json.loads(sys.argv[2]))
    paths = [getattr(scheme, name) for name in ("purelib", "platlib", "scripts", "data", "headers")]
    print("\njaxfix-probe " + json.dumps(paths))


if __name__ == "__main__":
    main()
