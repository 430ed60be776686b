"""Deletions that are paired with the creation of the same thing under another address."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from tfhelp.plan.addresses import Address, Names
from tfhelp.plan.model import Action, Plan, Resource
from tfhelp.plan.values import Scalar, differences, leaves

# With more deletions than this that look alike, none is compared and none is paired.
_MOST_COMPARED = 20

# What a rename leaves of an address, the likeliest first. Look-alikes are told apart by it.
_KEPT: tuple[Callable[[Address], object], ...] = (
    lambda address: (address.names[-1], tuple(filter(None, address.keys))),
    lambda address: (address.names[-1], address.keys[-1]),
    lambda address: address.names,
    lambda address: (address.names[:-1], address.keys),
    lambda address: None,
)
_KEEP_THE_NAME = _KEPT[:3]


@dataclass
class Renames:
    new: dict[Resource, Resource] = field(default_factory=dict)
    old: dict[Resource, Resource] = field(default_factory=dict)
    # For a deletion that could not be paired: the creations that have its values.
    alike: dict[Resource, list[str]] = field(default_factory=dict)
    # The creations that are left, by type and by block.
    unpaired: dict[str | Names, list[str]] = field(default_factory=dict)


def find_renames(plan: Plan) -> Renames:
    renames = Renames()
    deleted = [r for r in plan.resources if r.is_lost and r.action is Action.DELETE and not r.deposed]
    types = {resource.address.type for resource in deleted}
    created = [
        r
        for r in plan.resources
        if r.action is Action.CREATE and r.address.type in types
        if not r.deleted_outside
    ]
    for kept in _KEPT:
        telling = [new for new in created if kept in _KEEP_THE_NAME or not _hides_its_values(new, plan)]
        alike = _look_alikes(deleted, telling, kept)
        claims = Counter(old for olds in alike.values() for old in olds)
        renames.alike = defaultdict(list)
        for new, olds in alike.items():
            if len(olds) == 1 == claims[olds[0]]:
                renames.new[olds[0]], renames.old[new] = new, olds[0]
            for old in olds:
                renames.alike[old].append(new.address.text)
        deleted = [old for old in deleted if old not in renames.new]
        created = [new for new in created if new not in renames.old]
    for new in created:
        for kind in (new.address.type, new.address.names):
            renames.unpaired.setdefault(kind, []).append(new.address.text)
    return renames


def _hides_its_values(new: Resource, plan: Plan) -> bool:
    """Its arguments are all unknown, so it would match anything of its type."""
    if any(value for _, value in leaves(new.after)):
        return False
    block = plan.blocks.get(new.address.names)
    return not block or any(block.argument(difference.path) for difference in new.differences())


def _look_alikes(
    deleted: list[Resource], created: list[Resource], kept: Callable[[Address], object]
) -> dict[Resource, list[Resource]]:
    def facts(resource: Resource, values: object) -> list[tuple[object, Names, Scalar]]:
        kind = resource.address.type, kept(resource.address)
        return [(kind, (), None), *{(kind, path, value) for path, value in leaves(values) if value}]

    holders = defaultdict(list)
    for old in deleted if created else ():
        for fact in facts(old, old.before):
            holders[fact].append(old)
    found = {}
    for new in created if deleted else ():
        rarest = min((holders.get(fact, []) for fact in facts(new, new.after)), key=len)
        if len(rarest) <= _MOST_COMPARED:
            found[new] = [old for old in rarest if _is_same(old, new)]
    return found


def _is_same(old: Resource, new: Resource) -> bool:
    return all(d.unknown or d.is_noise for d in differences(old.before, new.after, new.after_unknown))
