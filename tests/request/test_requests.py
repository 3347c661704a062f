"""Arguments and requirements files, well formed and not."""

import json
import random
import sys

import pytest
from harness import jaxfix

from jaxfix import cli
from jaxfix.cli.help import COMMAND_PAGES
from jaxfix.environment import interpreter
from jaxfix.model.errors import BadInput
from jaxfix.request import parser
from jaxfix.request.files import RequirementsReader
from jaxfix.request.settings import Settings
from jaxfix.request.table import OWN_OPTIONS, PIP_OPTIONS
from jaxfix.system import calls
from jaxfix.system.files import decode_requirements

SAMPLE = "# pins\njax[cuda12]==0.4.30 \\\n    --hash=sha256:abcd\n--pre\nnumpy<2 ; python_version > '3'  # old\n"


def read(path):
    reader = RequirementsReader(Settings({}), None, None)
    reader.read(str(path), constraint=False)
    return [(str(entry.requirement), entry.hashes) for entry in reader.entries], "pre" in reader.settings


@pytest.fixture
def main(monkeypatch, capsys):
    """Run jaxfix in this process, without its handlers for signals. It gives the exit code and what was printed."""
    for name in ("raise_on_stop_signals", "ignore_stop_signals"):
        monkeypatch.setattr(calls, name, lambda: None)
    return lambda *words: (cli.main(words), capsys.readouterr())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / "r.txt").write_bytes(SAMPLE.replace("\n", newline).encode(encoding))
    assert read(tmp_path / "r.txt") == (
        [("jax[cuda12]==0.4.30", ("sha256:abcd",)), ('numpy<2; python_version > "3"', ())],
        True,
    )


@pytest.mark.parametrize(
    ("text", "saved_in", "locale_has"),
    [
        ("./实验", "utf-8", "gbk"),
        ("./实验", "gbk", "gbk"),
        ("./实验", "utf-32", "gbk"),
        ("./café", "cp1252", "cp1252"),
        ("# coding: koi8-r\n./опыт", "koi8-r", "cp1252"),
        ("# a note\n# coding: gbk\n./实验", "gbk", "utf-8"),
        ("# coding: unheard-of\n./实验", "utf-8", "utf-8"),
    ],
)
def test_each_promised_encoding_keeps_a_paths_letters(monkeypatch, text, saved_in, locale_has):
    monkeypatch.setattr("locale.getpreferredencoding", lambda _: locale_has)
    assert decode_requirements(text.encode(saved_in)) == text


def test_a_mangled_file_reads_or_names_its_line(tmp_path):
    chance, outcomes = random.Random(2), set()
    for _ in range(600):
        text = list(SAMPLE)
        text[chance.randrange(len(text))] = chance.choice(
            ["\\", "\n", '"', "“", "-", "#", ";", "[", "\0", "@", "/", " ", "${"]
        )
        (tmp_path / "r.txt").write_text("".join(text), encoding="utf-8")
        try:
            outcomes.add(type(read(tmp_path / "r.txt")))
        except BadInput as error:
            outcomes.add(BadInput)
            assert "r.txt, line " in error.message and error.remedy
    assert outcomes == {tuple, BadInput}


@pytest.mark.parametrize("files, phrase", [({"0": "-r 1", "1": "-c 0"}, "include each other"), ({str(n): f"-r {n + 1}" for n in range(40)}, "limit of 32"),
                                           ({"0": "#" * 9 * 2**20}, "limit of 8 MiB"), ({"0": "-r 1\n" * 1001, "1": ""}, "1000 included")])  # fmt: skip
def test_limits(tmp_path, files, phrase):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(BadInput, match=phrase):
        read(tmp_path / "0")


def test_options_parse_as_pips_do():
    values, rest = parser.parse(
        ["-qqUr", "a", "-rb", "--no-cache", "--force", "--index-url=u", "—pre", "x", "--", "-y"],
        (*PIP_OPTIONS, *OWN_OPTIONS),
    )
    assert sorted(values) == ["force-reinstall", "index-url", "no-cache-dir", "pre", "quiet", "requirement", "upgrade"]
    assert (values["requirement"], len(values["quiet"]), rest) == (["a", "b"], 2, ["x", "-y"])


@pytest.mark.parametrize(
    "arguments, phrase",
    [("instal", "install"), ("plan --gpu a1000x9", "Did you mean"), ("plan --cuda twelve", "11, 12 or 13"), ("plan --driver 12.4", "--cuda"),
     ("plan --cpu --cuda 12", "contradicts"), ("plan --allow driver-old", "driver-too-old"), ("plan jax=0.4", "two equals"), ("plan --libs some", "auto"),
     ("install --python-version 3.11", "--python"), ("install --report x", "--json"), ("plan --python /no/python", "no Python"), ("plan -r /no/file", "Cannot read"),
     ("plan --machine /no/file", "Cannot read"), ("plan --upgarde", "--upgrade"), ("download", "-d DIR"), ("run", "--print"), ("doctor --log /no/file", "Cannot read"),
     ("plan --gpu", "needs a value"), ("verify extra", "no argument"), ("plan ./no/folder", "nothing at")],
)  # fmt: skip
def test_bad_input_gets_the_way_forward(main, arguments, phrase):
    code, printed = main("--json", "--offline", *arguments.split())
    error = json.loads(printed.out)["error"]
    assert code == 2 and phrase in error["message"] + error["remedy"]


def test_variables_stand_for_options_and_yield_to_them(on):
    def backend(*arguments, **variables):
        return jaxfix("plan", "--offline", "--python-version", "3.12", *arguments, JAXFIX_JSON="1", **variables).json[
            "backend"
        ]

    assert backend(JAXFIX_DRIVER="580", JAXFIX_GPU="RTX 4090,sm_86") == "cuda13"
    assert backend("--cpu", JAXFIX_CUDA="12") == "cpu"


@pytest.mark.parametrize("command", ["", *COMMAND_PAGES])
def test_help_fits_a_screen_and_has_an_example(main, command):
    code, printed = main(*filter(None, [command]), "--help")
    lines = printed.out.splitlines()
    assert (
        code == 0
        and len(lines) <= 24
        and max(map(len, lines)) <= 80
        and any(line.startswith("Example") for line in lines)
    )


def test_pep_668_is_honoured_before_anything_is_touched(monkeypatch, tmp_path, main, on):
    real = interpreter.ask(sys.executable)
    (tmp_path / "EXTERNALLY-MANAGED").write_text("[externally-managed]\nError=Use apt.\n")
    managed = real._replace(
        virtual=False, stdlib=str(tmp_path), layout=real.layout._replace(purelib=str(tmp_path / "site"))
    )
    monkeypatch.setattr(interpreter, "ask", lambda _: managed)
    code, printed = main("install")
    assert code == 2 and "Use apt." in printed.err and not (tmp_path / "site").exists()


def test_from_a_tool_environment_the_active_one_is_the_target(monkeypatch, tmp_path, venv):
    monkeypatch.setenv("VIRTUAL_ENV", str(venv.root))
    assert interpreter.choose_python(None) == sys.executable
    (tmp_path / "pipx_metadata.json").touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert interpreter.choose_python(None) == str(venv.python)
