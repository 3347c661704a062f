"""Split the options in a requirements file into words, as pip does with shlex, whose time grows with the square."""

from __future__ import annotations

import re

from jaxfix.model.errors import BadInput

_PIECE = r"""(?xs)
    (?P<space> [ \t\r\n]+ )
  | (?<![^\s=]) [“„‘] (?P<curly> [^“„‘”’]* ) [”“’] (?=\s|$)
  | (?P<plain> [^ \t\r\n'"\\=]+ | = )
  | \\ (?P<escaped> . )
  | ' (?P<single> [^']* ) '
  | " (?P<double> [^"\\]* (?: \\. [^"\\]* )* ) "
  | (?P<unclosed> . )
"""


def split(text: str) -> list[str]:
    """Curly quotes around a whole word count as quotes too."""
    words: list[list[str]] = []
    in_a_word = False
    for piece in re.finditer(_PIECE, text):
        kind = piece.lastgroup or ""
        if kind == "unclosed":
            raise BadInput("A quote is not closed.", "Close it.")
        if kind == "space":
            in_a_word = False
            continue
        if not in_a_word:
            words.append([])
            in_a_word = True
        if kind == "double":
            words[-1].append(re.sub(r'\\(["\\])', r"\1", piece[kind]))
        else:
            words[-1].append(piece[kind])
    return ["".join(pieces) for pieces in words]
