"""Sentences that hold text from a plan. It is marked, so that Markdown can keep it from taking effect."""

import re
import shlex
from collections.abc import Sequence

# Nothing that comes from a plan has control characters left.
_MARK = "\0"


def code(text: object) -> str:
    return f"{_MARK}{text}{_MARK}"


def codes(texts: Sequence[str], most: int = 5) -> str:
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(map(code, texts[:most])) + more


def command(*words: str) -> str:
    return code(shlex.join(words))


def moved(old: str, new: str) -> str:
    return f"\nmoved {{\n  from = {old}\n  to   = {new}\n}}"


def plain(text: str) -> str:
    return text.replace(_MARK, "")


def markdown(text: str) -> str:
    """What follows the first line is a block of HCL."""
    sentence, _, block = text.partition("\n")
    parts = sentence.split(_MARK)
    parts[1::2] = [_span(part) for part in parts[1::2]]
    return "".join(parts) + ("\n\n" + fenced(block, "hcl") if block else "")


def fenced(text: str, language: str) -> str:
    fence = _backticks(text).ljust(3, "`")
    return f"{fence}{language}\n{text}\n{fence}"


def _span(text: str) -> str:
    ticks, space = _backticks(text), " " * ("`" in text)
    return f"{ticks}{space}{text}{space}{ticks}"


def _backticks(text: str) -> str:
    return max(re.findall("`+", text), key=len, default="") + "`"
