"""One link of a chain: why this resource changes, as far as its neighbours."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum, auto
from typing import NamedTuple

from tfhelp.plan.addresses import Names
from tfhelp.plan.model import Resource
from tfhelp.plan.values import Difference


class Cause(StrEnum):
    CHANGED = auto()
    COMMENT_ONLY = auto()
    CASE_ONLY = auto()
    ALWAYS_UNKNOWN = auto()
    DATA_CHANGED = auto()
    DRIFT = auto()
    DELETED_OUTSIDE = auto()
    PERPETUAL_DIFF = auto()
    TAINTED = auto()
    REQUESTED = auto()
    RENAMED = auto()
    INDEX_SHIFT = auto()
    REMOVED = auto()
    FORGOTTEN = auto()
    DEPOSED = auto()
    DESTROY_MODE = auto()
    UNKNOWN = auto()
    DEFERRED_DATA = auto()
    TRIGGERED = auto()


class Confidence(IntEnum):
    UNKNOWN = 0
    LIKELY = 1
    CERTAIN = 2


class Question(NamedTuple):
    """Why does this resource change? With a path: why does that argument of it?"""

    resource: Resource
    path: Names | None = None
    # The one value at the path that the reader takes. The others in a list may have other causes.
    item: Difference | None = None


@dataclass(frozen=True, eq=False)
class Group:
    """Many questions, answered once for all who ask. Either each is a cause, or they are rivals."""

    members: "list[Question | Group]"
    rivals: bool


def one_of(rivals: Iterable[Question | Group]) -> Question | Group:
    members = list(dict.fromkeys(rivals))
    return members[0] if len(members) == 1 else Group(members, rivals=True)


def all_of(causes: Iterable[Question | Group]) -> Question | Group:
    members = list(dict.fromkeys(causes))
    return members[0] if len(members) == 1 else Group(members, rivals=False)


@dataclass
class Step:
    says: str = ""
    upstream: list[Question | Group] = field(default_factory=list)
    # Set if the resource is a root itself, perhaps besides those upstream.
    cause: Cause | None = None
    # A deferred data source or a trigger: it names the cause for everything downstream.
    mark: Cause | None = None
    fix: str = ""
    # For this resource alone; `fix` is passed downstream.
    advice: str = ""
    confidence: Confidence = Confidence.CERTAIN
    # The roots found may be candidates, of which only some are causes.
    rivals: bool = False
    via: Names = ()

    def doubt(self, confidence: Confidence = Confidence.LIKELY) -> None:
        self.confidence = min(self.confidence, confidence)
