"""The report as text for a terminal or a CI log, and as Markdown for a pull request."""

from collections import defaultdict

from tfhelp.plan.prose import fenced, markdown, plain
from tfhelp.plan.report import Report
from tfhelp.plan.trees import summary, trees

# GitHub refuses a comment of more than 65,536 characters.
_MOST_MARKDOWN = 60_000
_MOST_SHARING = 50


def _sections(report: Report) -> list[tuple[str, tuple[str, ...]]]:
    """Roots that stand alone and have the same fix share it."""
    sections: list[tuple[list[str], tuple[str, ...]]] = []
    sharing: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for tree in trees(report):
        fixes = tuple(tree.fixes)
        lines = sharing[fixes] if len(tree.lines) == 1 else []
        if not lines:
            sections.append((lines, fixes))
        lines += tree.lines
        if len(lines) == _MOST_SHARING:
            sharing.pop(fixes, None)
    return [("\n".join(lines), fixes) for lines, fixes in sections]


def as_text(report: Report) -> str:
    parts = ["\n".join([tree, *(f"Fix: {fix}" for fix in fixes)]) for tree, fixes in _sections(report)]
    parts += [f"Note: {note}" for note in report.notes]
    return plain("\n\n".join([*parts, summary(report)])) + "\n"


def as_markdown(report: Report) -> str:
    parts = [f"**tfhelp why-replace:** {summary(report)}"]
    parts += [f"> **Note:** {markdown(note)}" for note in report.notes]
    for tree, fixes in _sections(report):
        parts.append("\n\n".join([fenced(tree, "text"), *(f"**Fix:** {markdown(fix)}" for fix in fixes)]))
    size = 0
    for index, part in enumerate(parts):
        if (size := size + len(part) + 2) > _MOST_MARKDOWN:
            parts[index:] = ["The rest is too long for a comment; `--json` lists every change."]
            break
    return "\n\n".join(parts) + "\n"
