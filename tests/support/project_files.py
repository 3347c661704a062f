"""One made-up project, in each of the files that -r reads besides a requirements file."""

PYPROJECT = """\
[project]
name = "paper"
description = "Café"
requires-python = ">=3.10"
dependencies = ["jax[cuda12]==0.4.33", "numpy<2", "tool", "colorama; sys_platform == 'win32'"]
optional-dependencies = {plots = ["matplotlib"]}

[tool.uv]
constraint-dependencies = ["scipy<1.14"]
sources = {tool = {git = "https://example.invalid/tool", tag = "v1"}}
"""

POETRY_PYPROJECT = """\
[tool.poetry.dependencies]
python = "^3.10"
jax = {version = "~0.4.30", extras = ["cuda12"]}
numpy = [{version = "^1.24", python = "<3.12"}, {version = "^2", python = ">=3.12"}]
colorama = {version = "*", platform = "win32"}
matplotlib = {version = "*", optional = true}
tool = {path = "tool", develop = true}

[tool.poetry.group.dev.dependencies]
pytest = "*"
"""

ENVIRONMENT = """\
name: paper  # Café
channels: [conda-forge]
dependencies:
  - python=3.10
  - conda-forge::numpy=1.26
  - jaxlib=0.4.23=cuda120py310h3cc97ca_200
  - scipy >=1.9, <1.13
  - ffmpeg
  - pip
  - pip:
      - --pre
      - flax==0.8.1
      - -e ./tool
"""

UV_LOCK = """\
version = 1
requires-python = ">=3.10"

[[package]]
name = "paper"
version = "0.1"
source = {editable = "."}
dependencies = [
    {name = "jax", extra = ["cuda12"]},
    {name = "colorama", marker = "sys_platform == 'win32'"},
]
dev-dependencies = {dev = [{name = "pytest"}]}

[[package]]
name = "jax"
version = "0.4.33"
source = {registry = "https://example.invalid/simple"}
dependencies = [
    {name = "numpy", version = "1.26.4", marker = "python_full_version < '3.12'"},
    {name = "numpy", version = "2.2.0", marker = "python_full_version >= '3.12'"},
]
wheels = [{url = "https://example.invalid/jax-0.4.33-py3-none-any.whl", hash = "sha256:aa"}]
optional-dependencies = {cuda12 = [{name = "jax-cuda12-plugin"}], tpu = [{name = "libtpu"}]}

[[package]]
name = "jax-cuda12-plugin"
version = "0.4.33"
source = {registry = "https://example.invalid/simple"}

[[package]]
name = "numpy"
version = "1.26.4"
source = {registry = "https://example.invalid/simple"}

[[package]]
name = "numpy"
version = "2.2.0"
source = {registry = "https://example.invalid/simple"}

[[package]]
name = "colorama"
version = "0.4.6"
source = {registry = "https://example.invalid/simple"}

[[package]]
name = "pytest"
version = "8.0.0"
source = {registry = "https://example.invalid/simple"}
"""

POETRY_LOCK = """\
[[package]]
name = "jax"
version = "0.4.33"
groups = ["main"]
files = [{file = "jax-0.4.33-py3-none-any.whl", hash = "sha256:aa"}]

[[package]]
name = "colorama"
version = "0.4.6"
groups = ["main"]
markers = "sys_platform == 'win32'"

[[package]]
name = "pytest"
version = "8.0.0"
groups = ["dev"]

[[package]]
name = "tool"
version = "1.0"
groups = ["main"]
source = {type = "git", url = "git@example.invalid:lab/tool", reference = "HEAD", resolved_reference = "abc123"}

[metadata]
lock-version = "2.1"
python-versions = ">=3.10"
"""

OLD_POETRY_LOCK = """\
[[package]]
name = "jax"
version = "0.3.25"
category = "main"
dependencies = {colorama = {version = "*", markers = "sys_platform == 'win32'"}}

[[package]]
name = "colorama"
version = "0.4.6"
category = "main"

[[package]]
name = "pytest"
version = "7.0.0"
category = "dev"

[metadata]
content-hash = "ab"
files = {jax = [{file = "jax-0.3.25.tar.gz", hash = "sha256:aa"}]}
"""

PYLOCK = """\
lock-version = "1.0"
created-by = "uv"
default-groups = ["default"]

[[packages]]
name = "jax"
wheels = [{url = "https://example.invalid/jax-0.4.33-py3-none-any.whl", hashes = {sha256 = "aa"}}]

[[packages]]
name = "torch"
version = "2.5.1+cpu"
marker = "'default' in dependency_groups"
wheels = [{url = "https://example.invalid/torch-2.5.1%2Bcpu-py3-none-any.whl", hashes = {sha256 = "bb"}}]

[[packages]]
name = "pytest"
version = "8.0.0"
marker = "'dev' in dependency_groups or 'test' in extras"

[[packages]]
name = "colorama"
version = "0.4.6"
marker = "sys_platform == 'win32'"
"""

ALL = {
    "pyproject.toml": PYPROJECT,
    "poetry/pyproject.toml": POETRY_PYPROJECT,
    "environment.yml": ENVIRONMENT,
    "uv.lock": UV_LOCK,
    "poetry.lock": POETRY_LOCK,
    "old/poetry.lock": OLD_POETRY_LOCK,
    "pylock.toml": PYLOCK,
}
