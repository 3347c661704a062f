"""A message means the same however it was wrapped, coloured, prefixed, encoded or buried."""

from __future__ import annotations

import io
import json
import random
import re
import textwrap
import tracemalloc
from typing import Callable

import pytest

from jaxfix.doctor.log import reading
from jaxfix.doctor.log.explain import explain, explain_text
from jaxfix.doctor.log.misfits import Resolver
from jaxfix.doctor.log.templates import example
from jaxfix.doctor.log.text import CHUNK
from jaxfix.rules import diagnoses

TABLES = diagnoses.document()
EXAMPLES = [example(text) for row in TABLES["message"] for text in row["texts"]]
CUDNN = "Found cuDNN version 8700, but JAX was built against version 8906, which is newer."
CUDNN_MEANING = [("cudnn-mismatch", "cuDNN 8.7.0 loaded, but this JAX was built against 8.9.6.")]
PREFIXES = [
    "2025-03-01T10:22:33.1234567Z ", "[2025-03-01 10:22:33,120] ", "10:22:33 | INFO | ", "[rank3]: ", "12: ",
    "[1,0]<stderr>:", "(Worker pid=411, ip=10.0.0.2) ", "#14 3.217 ", "E   ", "trainer-1  | ", "gpu07: ", "> ", "│ ",
    "E0301 10:22:33.123456 4242 cuda_dnn.cc:522] ", "Mar  1 10:22:33 box python[77]: ",
    "2025-03-01T10:22:33.5Z stderr F [rank0]: ",
]  # fmt: skip


def explain_stream(stream):
    return explain(reading.of_stream(stream), Resolver())


def meaning(text: str) -> list[tuple[str, str]]:
    return [(finding.cause, finding.summary) for finding in explain_text(text)]


def cut(text: str, rng: random.Random) -> str:
    width = rng.randint(1, 60)
    return rng.choice(["\n", "\r\n", "\n    "]).join(text[at : at + width] for at in range(0, len(text), width))


def prefixed(text: str, rng: random.Random) -> str:
    prefix = rng.choice(PREFIXES)
    return "\n".join(prefix + line for line in textwrap.wrap(text, rng.randint(25, 70)))


def coloured(text: str, rng: random.Random) -> str:
    pieces = []
    for character in text:
        colour = rng.choice(["0", "1;31", "38;5;196", ""])
        if rng.random() < 0.2:
            pieces.append(f"\x1b[{colour}m")
        pieces.append(character)
    return "".join(pieces)


def curled(text: str, rng: random.Random) -> str:
    return text.replace("'", rng.choice('\u2018\u2019\u201d"'))


def in_notebook(text: str, rng: random.Random) -> str:
    lines = [f"\x1b[0;31m{line}\x1b[0m\n" for line in textwrap.wrap(curled(text, rng), 40)]
    return json.dumps({"outputs": [{"text": lines}]}, indent=rng.choice([None, 1]))


def in_noise(text: str, rng: random.Random) -> str:
    noise = [f"step {rng.randrange(10**6)} on cuda:0, jax loss {rng.random()}" for _ in range(20)]
    return "\n".join([*noise[:10], text, *noise[10:]])


@pytest.mark.parametrize("disguise", [cut, prefixed, coloured, curled, in_notebook, in_noise])
def test_a_disguise_changes_nothing(disguise: Callable[[str, random.Random], str]) -> None:
    rng = random.Random(1)
    for text in rng.sample(EXAMPLES, 120):
        disguised = disguise(text, rng)
        assert meaning(disguised) == meaning(text), disguised


class Trickle(io.BytesIO):
    """A pipe that hands over a few bytes at a time."""

    def read(self, size: int | None = -1) -> bytes:
        return super().read(3)


@pytest.mark.parametrize("stream", [io.BytesIO, Trickle])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "cp1252"]
)
def test_encodings(encoding: str, stream: type[io.BytesIO]) -> None:
    data = ("café\r\n" * 80 + "No module named \u2018jax\u2019\r\nbye").encode(encoding)
    (finding,) = explain_stream(stream(data))
    assert finding.cause == "jax-not-installed"
    assert finding.evidence.isprintable()


@pytest.mark.parametrize("before_the_join", [0, 1, 22, 61, 62, 63, len(CUDNN), 1024 + 62, 2**14 - 5, 2**14 + 5])
def test_a_message_across_two_chunks_is_read_whole(before_the_join: int) -> None:
    assert meaning("x" * (CHUNK - before_the_join) + CUDNN + " y" * 2**14) == CUDNN_MEANING


def test_a_late_low_memory_figure_is_not_lost_among_ample_ones() -> None:
    line = "Memory usage: {} bytes free, 24000000000 bytes total.\n"
    text = "".join(line.format(9 * 10**9 + rank) for rank in range(16)) + line.format(10**6)
    assert [cause for cause, _ in meaning(text)] == ["gpu-memory-exhausted"]


@pytest.mark.parametrize("filler", [b"9", b"\n", b"\x1b[", b"[1", b"\\u20", b"\xff\x00", b"Found cuDNN version "])
def test_a_flood_hides_nothing(filler: bytes) -> None:
    stream = io.BytesIO(b"log\n" * 100 + filler * (2 * CHUNK // len(filler)) + b".\n" + CUDNN.encode())
    assert [(finding.cause, finding.summary) for finding in explain_stream(stream)] == CUDNN_MEANING


def test_memory_does_not_grow_with_the_log() -> None:
    stream = io.BytesIO(b"." * 24 * CHUNK)
    tracemalloc.start()
    try:
        found = explain_stream(stream)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert found == []
    assert peak < 16 * CHUNK


def test_random_bytes_give_nothing() -> None:
    rng = random.Random(2)
    for mark in (b"", b"\xff\xfe", b"\xfe\xff", b"\xff\xfe\0\0"):
        assert explain_stream(io.BytesIO(mark + bytes(rng.randrange(256) for _ in range(5001)))) == []


def test_any_number_in_a_message_is_survived() -> None:
    rng = random.Random(3)
    for text in (
        example(text) for row in (*TABLES["message"], *TABLES["clue"]) if "read" in row for text in row["texts"]
    ):
        for digits in ("0", "9", "9" * 40, str(rng.randrange(100))):
            found = explain_text(re.sub("[0-9]", digits, text))
            assert all(finding.summary and finding.remedy and finding.evidence for finding in found)


@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_missing_name_is_read_across_prefixed_lines(prefix: str) -> None:
    lines = ["module 'jax.numpy' has no", "attribute 'DeviceArray'"]
    assert meaning("\n".join(prefix + line for line in lines)) == meaning(" ".join(lines))
