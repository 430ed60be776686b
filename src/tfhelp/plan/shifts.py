"""Values that slide from one count index to the next, because a list lost or gained an item."""

from collections import defaultdict
from functools import cached_property

from tfhelp.plan.addresses import Address, Names
from tfhelp.plan.model import Action, Plan, Resource
from tfhelp.plan.prose import code, moved
from tfhelp.plan.values import Difference, Scalar, leaves

_Place = tuple[Names, Names, Names, Scalar]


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
