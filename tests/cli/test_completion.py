"""The completion scripts, in the real shells that are here."""

import shutil
import subprocess

import pytest
from harness import jaxfix

# The shell is what is tested. It gets the words as arguments.
ASK = {
    "bash": 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _jaxfix; printf "%s\\n" "${COMPREPLY[@]}"',
    "zsh": 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); setopt ksh_arrays; words=(); _jaxfix; print -l -- "${COMPREPLY[@]}"',
    "fish": 'source $argv[1]; complete -C (string join " " -- $argv[2..])',
}


@pytest.mark.parametrize("shell", ASK)
def test_commands_options_and_values_are_completed(shell, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"there is no {shell} here")
    (tmp_path / "script").write_text(jaxfix("completion", shell).out)

    def offered(*words):
        command = [shell, "-c", ASK[shell], tmp_path / "script", "jaxfix", *words]
        variables = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
        lines = subprocess.check_output([shutil.which(shell), *command[1:]], env=variables, text=True).split()
        return [line for line in lines if line.startswith(words[-1])]

    assert offered("un") == ["undo"]
    assert offered("install", "--rel") == ["--relax"] and offered("doctor", "--rel") == []
    assert offered("doctor", "--lo") == ["--log"]
    assert offered("install", "--libs", "l") == ["local"]


def test_the_shell_is_the_users_own_unless_one_is_named():
    assert jaxfix("completion", SHELL="/usr/bin/fish").out == jaxfix("completion", "--fish").out
    assert "bash, zsh or fish" in jaxfix("completion", "tcsh", code=2).err
