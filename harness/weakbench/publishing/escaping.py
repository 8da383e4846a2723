"""Values as text, and users' text as plain text in Markdown and LaTeX."""

import json
import re
import unicodedata
from collections.abc import Mapping
from html import escape
from typing import Any

_LATEX = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*-'"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    "±": r"$\pm$",
    "≈": r"$\approx$",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{MINUS SIGN}": "$-$",
    "\N{EN DASH}": "--",
    "\N{EM DASH}": "---",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "æ": r"\ae{}",
    "ł": r"\l{}",
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def written(value: Any) -> str:
    """A parameter's value; a component reads like a call."""
    if not isinstance(value, Mapping):
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    inner = ", ".join(f"{key}={written(item)}" for key, item in value.items() if key != "name")
    return f"{value.get('name', '')}{inner and f'({inner})'}" if "name" in value else inner


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds >= 120:
        return f"{seconds / 60:.1f} min"
    return f"{seconds:.{2 if seconds < 1 else 1}f} s"


def memory(megabytes: float | None) -> str:
    if megabytes is None:
        return ""
    return f"{megabytes / 1024:.1f} GB" if megabytes >= 1000 else f"{megabytes:.0f} MB"


def signed(text: object) -> str:
    return str(text).replace("-", "\N{MINUS SIGN}")


def one_line(text: object) -> str:
    return " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", str(text)).split())


def markdown(text: object) -> str:
    """Besides markup, it disarms what GitHub makes a link, an emoji, a formula or a list."""
    special = r"[\\`*_{}\[\]#|~$@]|:(?=\S)|(?<=www)\.|^[-+](?!\d)"
    plain = re.sub(special, r"\\\g<0>", escape(one_line(text), quote=False))
    return re.sub(r"^(\d+)([.)] )", r"\1\\\2", plain)


def markdown_code(text: str) -> str:
    """An indented block, which no content can close."""
    return "\n".join(f"    {line}" for line in text.splitlines())


def _latex_character(character: str) -> str:
    if character.isascii() or character in _LATEX:
        return _LATEX.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"


def latex(text: object) -> str:
    """ASCII that pdfLaTeX sets without any package. A character that it has no glyph for shows its code point."""
    plain = "".join(map(_latex_character, unicodedata.normalize("NFC", one_line(text))))
    # Braces keep hyphens and apostrophes from joining into dashes and quotes; a lone one needs none.
    return re.sub(r"\{([-'])\}(?!\{\1\})", r"\1", plain)
