"""The whole answer for one plan."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO

from tfhelp.plan.addresses import Pattern, escaped, path_text
from tfhelp.plan.document import load, refuse
from tfhelp.plan.model import Action, Resource
from tfhelp.plan.notes import plan_notes
from tfhelp.plan.prose import code, plain
from tfhelp.plan.reading import Misshapen, read_plan
from tfhelp.plan.secrets import MOST_CHARACTERS, Secrets
from tfhelp.plan.tracing import MOST_ROOTS, Link, trace
from tfhelp.plan.values import Scalar


@dataclass(frozen=True)
class Value:
    """A forcing value, ready to print: JSON, or a word in parentheses."""

    attribute: str
    before: str
    after: str


@dataclass(frozen=True)
class Report:
    changes: list[Link]
    notes: list[str]
    # The addresses that --fail-on matches.
    matched: list[str]
    values: dict[Resource, list[Value]]

    def as_json(self) -> dict[str, object]:
        return {"notes": list(map(plain, self.notes)), "changes": list(map(self._entry, self.changes))}

    def _entry(self, change: Link) -> dict[str, object]:
        resource, verdict = change.resource, change.verdict
        entry: dict[str, object] = {
            "address": resource.address.text,
            "action": resource.action,
            "forcing": [path_text(path) for path in resource.forcing],
            "roots": verdict.roots[:MOST_ROOTS],
            "chain": change.chain,
            "cause": verdict.cause,
            "confidence": verdict.confidence.name.lower(),
            "fix": plain(f"{change.advice} Also: {verdict.fix}" if change.advice else verdict.fix),
        }
        if resource in self.values:
            entry["values"] = list(map(vars, self.values[resource]))
        return entry


def report(stream: BinaryIO, name: str, fail_on: Sequence[str] = (), show_values: bool = False) -> Report:
    document = load(stream, name)
    try:
        plan = read_plan(document, name)
        secrets = Secrets(document) if show_values else None
    except Misshapen as error:
        refuse(name, f"seems to be a plan that was rewritten or damaged: {error}")
    del document  # most of its memory is in sections that are no longer needed
    changes, notes = trace(plan), plan_notes(plan)
    if any(len(change.verdict.roots) > MOST_ROOTS for change in changes):
        notes.append(
            f"Some changes have more than {MOST_ROOTS} roots; only the first {MOST_ROOTS} are listed."
        )
    patterns = list(map(Pattern, fail_on))
    for pattern in patterns:
        if not any(_matches(pattern, resource) for resource in plan.resources):
            notes.append(f"--fail-on {code(pattern.text)} matches no address in this plan, changed or not.")
    destroyed = (change.resource for change in changes if change.resource.action is not Action.FORGET)
    matched = dict.fromkeys(r.address.text for r in destroyed if any(_matches(p, r) for p in patterns))
    values = {change.resource: _values(change.resource, secrets) for change in changes} if secrets else {}
    return Report(changes, notes, list(matched), values)


def _matches(pattern: Pattern, resource: Resource) -> bool:
    """A move does not take a resource past the gate."""
    return any(map(pattern.matches, filter(None, (resource.address, resource.previous_address))))


def _values(resource: Resource, secrets: Secrets) -> list[Value]:
    found = resource.forcing_differences()
    values = []
    for difference, showable in zip(found, secrets.showable(resource, found), strict=True):
        if showable:
            after = "(unknown)" if difference.unknown else _literal(difference.new)
            values.append(Value(path_text(difference.path), _literal(difference.old), after))
        else:
            values.append(Value(path_text(difference.path[:1]), "(hidden)", "(hidden)"))
    return list(dict.fromkeys(values))


def _literal(value: Scalar) -> str:
    if isinstance(value, str) and len(value) > MOST_CHARACTERS:
        value = value[:MOST_CHARACTERS] + "..."
    return escaped(json.dumps(value, ensure_ascii=False))
