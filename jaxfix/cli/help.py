"""The text of --help. Each page fits a screen of 80 by 24 and has an example."""

from __future__ import annotations

_TARGET = """\
  --cuda 11|12|13  --driver V  --gpu NAME|CC   declare a GPU that is not here
  --rocm V  --gpu NAME|GFX,  or --tpu          the same for AMD, or for a TPU
  --machine FILE      the machine that `jaxfix detect --json` described
"""
_CHOICE = f"""{_TARGET}\
  --cpu               the CPU build, whatever is found
  --libs auto|pip|local   where the CUDA libraries come from
  --legacy-index URL|PATH|none   the page of +cuda wheels, or a mirror of it
  --allow CAUSE       go ahead despite that limit
  --offline           no network: the cached index, and -f folders
  --relax             move the fewest pins that cannot work here
  --code PATH         prefer releases that have the names this code uses
  --exclude-newer DATE   only what had come out by then
"""
_PYTHON = "  --python PATH       the environment to work on\n"
_PYTHON_OR_FOLDER = "  --python PATH       the environment; --target, --prefix or --root: a folder\n"
_VERSION = "  --python-version X.Y   an empty environment of that Python\n"
_JSON = "  --json              one JSON document on standard output\n"

OVERVIEW = """\
usage: jaxfix COMMAND [options]

Install the JAX that works on this machine's GPU, and prove it.

  install        choose, install and test; takes pip install's arguments
  plan           what install would do, and why
  add            install for a uv project: record, lock, sync and test
  undo           go back to the versions before the last change
  requirements   every package of the plan, pinned for plain pip or uv
  download       the plan's wheels, for a machine with no network
  detect         this machine's driver, GPUs and toolkits
  verify         the smoke test alone
  doctor         what is wrong with this install, or with a pasted error
  run            run a command with library and ptxas paths put right
  refresh        update the cached wheel index now
  completion     a script that completes commands in bash, zsh or fish

Any other command goes to pip. Options can be set as JAXFIX_<NAME> too.
Exit status: 0 done, 1 failed and undone, 2 bad input, 3 nothing can work,
4 the smoke test or --prove failed, or doctor found a fault.

Example: jaxfix install
"""

COMMAND_PAGES = {
    "install": f"""\
usage: jaxfix install [pip install arguments] [options]

Install the newest JAX that can work here, with any other packages, and test it.

{_CHOICE}{_PYTHON_OR_FOLDER}\
  --venv PATH         the environment, made on the best Python if need be
  --prove COMMAND, --prove-for SECONDS   run that, and mend its versions
  --installer pip|uv, --persist   what unpacks wheels; do `run --persist` too
  --require-gpu, --no-verify, --keep   pass only on a GPU; no test; never undo
{_JSON}
Examples: jaxfix install flax optax
          jaxfix install --venv .venv --relax -e . --prove "python train.py"
""",
    "plan": f"""\
usage: jaxfix plan [pip install arguments] [options]

Say what `jaxfix install` would do, and why not something newer.

{_CHOICE}{_PYTHON_OR_FOLDER}{_VERSION}{_JSON}
Example: jaxfix plan --driver 470 --gpu v100 --python-version 3.10
""",
    "add": f"""\
usage: jaxfix add [requirements] [options]

In a uv project, write the requirements and the limits that bind to
pyproject.toml, have uv lock and sync, and test. A failure changes nothing.

{_TARGET}\
  --cpu               the CPU build, whatever is found
  --libs pip|local    where the CUDA libraries come from (pip)
  -U, --upgrade       work the limits out afresh, and take the newest that fit
  --allow CAUSE       go ahead despite that limit
  --require-gpu, --no-verify, --keep   pass only on a GPU; no test; never undo
{_JSON}
Example: jaxfix add flax optax
""",
    "undo": f"""\
usage: jaxfix undo [pip's index options] [options]

Go back to the exact versions from before jaxfix last changed the environment.
If any of them cannot be had, nothing is touched.

  --dry-run           only say what would change
  --allow python-dep-drift   even if that breaks a package installed since
  --no-binary NAME    trust the index's source of this package, and build it
{_PYTHON_OR_FOLDER}{_JSON}
Example: jaxfix undo
""",
    "requirements": f"""\
usage: jaxfix requirements [requirements] [options]

Write exact pins of every package, for an empty environment on the target.

  -o FILE             write there, not to standard output
  --generate-hashes   for pip install --require-hashes
  --format requirements|constraints|uv|pylock
  --check FILE        exit 3 if that file does not suit the target
  --installed         exactly what the environment of --python holds now
{_CHOICE}{_VERSION}{_JSON}
Example: jaxfix requirements --cuda 12 --gpu a100 -o jax.txt
""",
    "download": f"""\
usage: jaxfix download -d DIR [requirements] [options]

Fetch the plan's wheels, for `jaxfix install --offline -f DIR` elsewhere.

{_CHOICE}{_VERSION}{_JSON}
Example: jaxfix download -d wheels --machine node.json --python-version 3.12
""",
    "detect": f"""\
usage: jaxfix detect [options]

Show the driver, GPUs, toolkits and Python, and where each fact came from.

{_PYTHON}\
  --json              write a machine file, for --machine

Example: srun --gres=gpu:1 jaxfix detect --json > node.json
""",
    "verify": f"""\
usage: jaxfix verify [options]

Test the installed JAX at the highest level this machine allows:
gpu, else compile (for a declared GPU), load or cpu.

  --require-gpu       accept nothing but a pass on a GPU
{_TARGET}{_PYTHON_OR_FOLDER}{_JSON}\
  -v                  show the copy of each library that loaded

Example: jaxfix verify --require-gpu
""",
    "doctor": f"""\
usage: jaxfix doctor [options]

Name the cause of a broken JAX, and the command that mends it. Changes nothing.

  --log FILE          explain an error or a job log (- is standard input)
  --here              with --log: look at this machine too
  --code PATH         list the names in this code that the installed jax lacks
{_TARGET}{_PYTHON_OR_FOLDER}{_JSON}
Example: jaxfix doctor --log slurm-1234.out
""",
    "run": f"""\
usage: jaxfix run [options] -- COMMAND

Run a command with JAX's own libraries and ptxas ahead of any that shadow them.

  --print             print the same as shell lines, for a job script
  --persist           do the same for all programs of the environment
  --forget            undo --persist
{_PYTHON_OR_FOLDER}
Example: jaxfix run -- python train.py
""",
    "refresh": f"""\
usage: jaxfix refresh [pip's index options] [options]

Update the cached lists of JAX's wheels now. Otherwise they last a day.

  --legacy-index URL|PATH|none   the page of +cuda wheels, or a mirror of it
{_PYTHON}{_JSON}
Example: jaxfix refresh --legacy-index none
""",
    "completion": """\
usage: jaxfix completion [bash|zsh|fish]

Print a script with which the shell completes jaxfix's commands and options.

Examples: eval "$(jaxfix completion bash)"    in ~/.bashrc; zsh is alike
          jaxfix completion fish | source     in ~/.config/fish/config.fish
""",
}
