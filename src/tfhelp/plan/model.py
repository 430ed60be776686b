"""The parts of a plan that tracing needs."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from tfhelp.plan.addresses import Address, Names
from tfhelp.plan.values import Difference, differences, prefixes

_BOOT_DATA = re.compile(r"(user|custom)[_-]?data(?!_replace)|startup[_-]script", re.IGNORECASE)


class Action(StrEnum):
    NONE = "no-op"
    CREATE = "create"
    READ = "read"
    UPDATE = "update"
    REPLACE = "replace"
    DELETE = "delete"
    FORGET = "forget"


@dataclass(frozen=True, eq=False)
class Resource:
    """One instance. A data source that was read at plan time has only its `after`."""

    address: Address
    action: Action
    before: Mapping[str, object]
    after: Mapping[str, object]
    after_unknown: object = None
    masks: tuple[object, ...] = ()
    reason: str = ""
    forcing: tuple[tuple[str | int, ...], ...] = ()
    deposed: str = ""
    previous_address: Address | None = None
    drift: tuple[Difference, ...] = ()
    deleted_outside: bool = False

    @property
    def is_read_at_plan(self) -> bool:
        return self.address.is_data and self.action is not Action.READ

    @property
    def is_lost(self) -> bool:
        return self.action in (Action.REPLACE, Action.DELETE, Action.FORGET) and not self.address.is_data

    @cached_property
    def forcing_paths(self) -> dict[Names, None]:
        return dict.fromkeys(tuple(step for step in path if isinstance(step, str)) for path in self.forcing)

    def forcing_path(self, path: Names) -> Names | None:
        """The forcing path that this one is at or beneath."""
        return next((start for start in prefixes(path) if start in self.forcing_paths), None)

    def forcing_differences(self) -> list[Difference]:
        found = [difference for path in self.forcing_paths for difference in self.differences(path)]
        return [difference for difference in found if not difference.is_noise] or found

    def differences(self, path: Names = ()) -> list[Difference]:
        """At the path and beneath it, or else what is unknown above it."""
        if found := self._beneath.get(path):
            return found
        above = [start for start in prefixes(path) if start in self._unknown]
        return self._beneath[above[0]][:1] if above else []

    def undoes_drift(self, difference: Difference) -> bool:
        return Difference(difference.path, difference.new, difference.old) in self._drifted

    @cached_property
    def _beneath(self) -> dict[Names, list[Difference]]:
        index = defaultdict(list)
        before = {} if self.address.is_data else self.before
        for difference in differences(before, self.after, self.after_unknown):
            for start in prefixes(difference.path):
                index[start].append(difference)
        return index

    @cached_property
    def _unknown(self) -> set[Names]:
        return {difference.path for difference in self._beneath.get((), ()) if difference.unknown}

    @cached_property
    def _drifted(self) -> frozenset[Difference]:
        return frozenset(self.drift)


@dataclass(frozen=True, eq=False, slots=True)
class Expression:
    """All that a plan keeps of one. With no references and not constant, it is a function call."""

    references: tuple[Names, ...] = ()
    constant: bool = False


@dataclass(frozen=True, eq=False, slots=True)
class Block:
    """A resource, a data source or a module call. Dynamic blocks and `lifecycle` are not in a plan."""

    arguments: Mapping[Names, Expression]
    for_each: Expression | None
    count: Expression | None
    depends_on: tuple[Names, ...]
    outputs: Mapping[str, Expression]

    def argument(self, path: Names) -> Expression | None:
        return next((self.arguments[start] for start in prefixes(path) if start in self.arguments), None)


@dataclass(frozen=True)
class Plan:
    resources: list[Resource]
    blocks: Mapping[Names, Block]
    # From the state: all that a block depends on, however indirectly, and perhaps what it once did.
    dependencies: Mapping[Names, tuple[Names, ...]]
    # The attributes of a block that feed some change; the empty path means any of them.
    relevant: Mapping[Names, tuple[Names, ...]]
    version: tuple[int, int]
    timestamp: str
    errored: bool
    complete: bool
    lacks_changes: bool


def is_boot_data(path: Names) -> bool:
    return any(_BOOT_DATA.search(name) for name in path)
