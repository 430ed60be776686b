"""From the JSON of a plan to a `Plan`. Any section may be missing; one of the wrong shape is refused."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from typing import TypeVar

from tfhelp.plan.addresses import Address, Names, escaped, tokens
from tfhelp.plan.document import Json, refuse
from tfhelp.plan.model import Action, Block, Expression, Plan, Resource
from tfhelp.plan.values import differences, prefixes

T = TypeVar("T")


class Misshapen(Exception):
    """The message names a part of the format, never anything that the file holds."""


def field(parent: Json, name: str, kind: type[T]) -> T:
    if not isinstance(parent, dict):
        raise Misshapen(f'what should hold "{name}" is not an object')
    value = parent.get(name)
    if value is None:
        return kind()
    if not isinstance(value, kind):
        raise Misshapen(f'"{name}" has the wrong type')
    return value


def state_resources(values: Json) -> Iterator[Json]:
    modules = [field(values, "root_module", dict)]
    for module in modules:
        yield from field(module, "resources", list)
        modules += field(module, "child_modules", list)


def read_plan(document: Json, name: str) -> Plan:
    major, _, minor = field(document, "format_version", str).partition(".")
    if major not in ("", "0", "1"):
        refuse(name, "has a format_version other than 0.1 to 1.x, so it may need a newer tfhelp")
    state = list(state_resources(field(field(document, "prior_state", dict), "values", dict)))
    planned = state_resources(field(document, "planned_values", dict))
    return Plan(
        resources=_resources(document, state),
        blocks=dict(_blocks(field(field(document, "configuration", dict), "root_module", dict), ())),
        dependencies=_dependencies(state),
        relevant=_relevant(field(document, "relevant_attributes", list)),
        version=(int(major or 1), int(minor[:3]) if minor.isdecimal() else 0),
        timestamp=field(document, "timestamp", str),
        errored=field(document, "errored", bool),
        complete=document.get("complete") is not False and not document.get("deferred_changes"),
        lacks_changes=not document.get("resource_changes")
        and any(field(entry, "mode", str) == "managed" for entry in planned),
    )


def _strings(parent: Json, name: str) -> list[str]:
    found = field(parent, name, list)
    if not all(isinstance(item, str) for item in found):
        raise Misshapen(f'"{name}" holds something other than text')
    return found


def _address(entry: Json, name: str = "address") -> Address:
    if not (text := field(entry, name, str)):
        raise Misshapen(f'an entry has no "{name}"')
    return Address.parse(text)


def _action(change: Json) -> Action:
    actions = set(_strings(change, "actions"))
    if "delete" in actions:
        return Action.REPLACE if "create" in actions else Action.DELETE
    if "forget" in actions:
        return Action.FORGET
    if len(actions) == 1 and actions <= set(Action):
        return Action(actions.pop())
    raise Misshapen('"actions" is missing, or holds an action that tfhelp does not know')


def _resources(document: Json, state: list[Json]) -> list[Resource]:
    drifts = {
        _address(entry).text: field(entry, "change", dict)
        for entry in field(document, "resource_drift", list)
        if not field(entry, "deposed", str)
    }
    tainted = {_address(e).text for e in state if field(e, "tainted", bool) and not e.get("deposed_key")}
    resources = [_resource(entry, drifts, tainted) for entry in field(document, "resource_changes", list)]
    listed = {resource.address.text for resource in resources}
    for entry in state:
        if field(entry, "mode", str) == "data" and (address := _address(entry)).text not in listed:
            resources.append(Resource(address, Action.NONE, {}, field(entry, "values", dict)))
    return resources


def _resource(entry: Json, drifts: dict[str, Json], tainted: set[str]) -> Resource:
    address, change = _address(entry), field(entry, "change", dict)
    action, reason = _action(change), escaped(field(entry, "action_reason", str))
    if action is Action.REPLACE and not reason and address.text in tainted:
        reason = "replace_because_tainted"
    masks = tuple(change[side] for side in ("before_sensitive", "after_sensitive") if side in change)
    drift = drifts.get(address.text, {})
    gone = "delete" in _strings(drift, "actions")
    drifted = differences(drift.get("before"), drift.get("after")) if drift and not gone else ()
    return Resource(
        address,
        action,
        before=field(change, "before", dict),
        after=field(change, "after", dict),
        after_unknown=change.get("after_unknown"),
        masks=masks,
        reason=reason,
        forcing=tuple(dict.fromkeys(_path(path, masks) for path in field(change, "replace_paths", list))),
        deposed=escaped(field(entry, "deposed", str)),
        previous_address=_address(entry, "previous_address") if entry.get("previous_address") else None,
        drift=tuple(difference for difference in drifted if not difference.is_noise),
        deleted_outside=gone,
    )


def _path(steps: Json, masks: tuple[Json, ...]) -> tuple[str | int, ...]:
    """It ends at a sensitive map, whose keys are secrets too, and at a set, whose steps are values."""
    if not isinstance(steps, list):
        raise Misshapen('"replace_paths" holds something other than paths')
    path: list[str | int] = []
    for step in steps:
        if not isinstance(step, str | int) or (path and True in masks):
            break
        path.append(step)
        indexed: list[Json] = [dict(enumerate(mask)) if isinstance(mask, list) else mask for mask in masks]
        masks = tuple(mask.get(step) if isinstance(mask, dict) else mask for mask in indexed)
    return tuple(path)


def _dependencies(state: list[Json]) -> dict[Names, tuple[Names, ...]]:
    names = cache(lambda text: Address.parse(text).names)
    found: dict[Names, dict[Names, None]] = defaultdict(dict)
    for entry in state:
        found[_address(entry).names].update(dict.fromkeys(map(names, _strings(entry, "depends_on"))))
    return {block: tuple(upstream) for block, upstream in found.items()}


def _relevant(entries: list[Json]) -> dict[Names, tuple[Names, ...]]:
    found: dict[Names, dict[Names, None]] = defaultdict(dict)
    for entry in entries:
        path = tuple(step for step in field(entry, "attribute", list)[:1] if isinstance(step, str))
        found[_address(entry, "resource").names][path] = None
    return {block: tuple(paths) for block, paths in found.items()}


def _blocks(module: Json, scope: Names) -> Iterator[tuple[Names, Block]]:
    for entry in field(module, "resources", list):
        yield (*scope, _address(entry).names[-1]), _block(entry)
    for name, call in field(module, "module_calls", dict).items():
        inner = (*scope, escaped(f"module.{name}"))
        yield inner, _block(call)
        yield from _blocks(field(call, "module", dict), inner)


def _block(entry: Json) -> Block:
    def optional(name: str) -> Expression | None:
        return _expression([entry[name]]) if field(entry, name, dict) else None

    arguments = defaultdict(list)
    for name, body in field(entry, "expressions", dict).items():
        for path, expression in _arguments(body, (name,)):
            arguments[path].append(expression)
    outputs = field(field(entry, "module", dict), "outputs", dict)
    return Block(
        arguments={path: _expression(found) for path, found in arguments.items()},
        for_each=optional("for_each_expression"),
        count=optional("count_expression"),
        depends_on=tuple(filter(None, map(tokens, _strings(entry, "depends_on")))),
        outputs={name: _expression([field(body, "expression", dict)]) for name, body in outputs.items()},
    )


def _arguments(body: Json, path: Names) -> Iterator[tuple[Names, Json]]:
    """Repeated blocks give the same path several times."""
    if isinstance(body, list):
        for block in filter(None, body):
            yield from _arguments(block, path)
    elif not isinstance(body, dict):
        raise Misshapen('"expressions" holds something other than expressions')
    elif not body or "constant_value" in body or isinstance(body.get("references"), list):
        yield path, body
    else:
        for name, inner in body.items():
            yield from _arguments(inner, (*path, name))


def _expression(bodies: list[Json]) -> Expression:
    # Each reference is listed with its prefixes, so a prefix counts only if it is listed once more than that.
    listed = Counter(tokens(text) for body in bodies for text in _strings(body, "references"))
    spare = listed.copy()
    for reference, count in listed.items():
        is_module_instance = reference[:1] == ("module",) and len(reference) == 3 and "[" in reference[2]
        shorter = [start for start in prefixes(reference)[:-1] if start in listed]
        if shorter and not is_module_instance:
            spare[shorter[-1]] -= count
    references = tuple(reference for reference in +spare if len(reference) > 1)
    return Expression(references, constant=all("constant_value" in body for body in bodies))
