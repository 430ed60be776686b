"""Values that turn up at another address: a rename, or a slide from one count index to the next."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from tfhelp.plan.addresses import Address, Names
from tfhelp.plan.model import Action, Plan, Resource
from tfhelp.plan.prose import code, moved
from tfhelp.plan.values import Difference, Scalar, differences, leaves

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
_Place = tuple[Names, Names, Names, Scalar]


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


def _is_index(key: str) -> bool:
    return key[1:-1].isdecimal()


def _place(address: Address, path: Names, value: Scalar) -> _Place:
    return address.names, tuple("[]" if _is_index(key) else key for key in address.keys), path, value


class Shifts:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def explains(self, resource: Resource, difference: Difference) -> bool:
        """It takes a value that a sibling gives up, or gives up one that a sibling takes."""
        given_up, taken = self._moves
        partners = (
            given_up.get(_place(resource.address, difference.path, difference.new), ()),
            taken.get(_place(resource.address, difference.path, difference.old), ()),
        )
        # A value that several instances share says nothing about where one of them went.
        return any(len(found) == 1 and found[0] is not resource for found in partners)

    def heir(self, resource: Resource) -> Resource | None:
        """The sibling whose every change is to one of this instance's values."""
        values = dict.fromkeys(leaves(resource.before))
        for path, value in values:
            siblings = self._moves[1].get(_place(resource.address, path, value), ())
            if len(siblings) == 1 and siblings[0].action is not Action.CREATE:
                changes = (d for d in siblings[0].differences() if d.new)
                if all((d.path, d.new) in values for d in changes):
                    return siblings[0]
        return None

    @cached_property
    def _moves(self) -> tuple[dict[_Place, list[Resource]], dict[_Place, list[Resource]]]:
        given_up: dict[_Place, list[Resource]] = defaultdict(list)
        taken: dict[_Place, list[Resource]] = defaultdict(list)
        for resource in self._plan.resources:
            if any(map(_is_index, resource.address.keys)) and not resource.address.is_data:
                for difference in resource.differences():
                    for index, value in ((given_up, difference.old), (taken, difference.new)):
                        if value and value is not True and not difference.unknown:
                            index[_place(resource.address, difference.path, value)].append(resource)
        return given_up, taken


def shift_fix(address: Address) -> str:
    step = max(step for step, key in enumerate(address.keys) if _is_index(key))
    counted = ".".join([*address.steps[:step], address.names[step]])
    return (
        f"an item left or joined the list behind the count of {code(counted)}. Use for_each, and move each "
        "old index to its item's key; a moved block from one index to another fails. For each old INDEX:"
        + moved(f"{counted}[INDEX]", f'{counted}["KEY"]')
    )
