"""What Azure does not record: which instances were reimaged for which change."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol


@dataclass(frozen=True)
class Begun:
    """Noted just before a reimage is sent, and kept until the instance passes its gate."""

    cutoff: datetime
    at: datetime
    old_disk: str
    failed: bool = False


@dataclass
class Notes:
    finished: dict[str, datetime] = field(default_factory=dict)  # by vm_id, with the cutoff it was done for
    begun: dict[str, Begun] = field(default_factory=dict)
    behind: set[str] = field(default_factory=set)  # seen with an old model, which an upgrade then hides
    forced_at: datetime | None = None  # the cutoff of an unfinished --force
    evidence_for: datetime | None = None  # a --model-changed-after whose evidence may since have gone
    evidence_seen_at: datetime | None = None
    change_seen_at: datetime | None = None  # the model changed under a roll, and its time did not move

    def keep_only(self, vm_ids: set[str]) -> None:
        self.finished = {vm_id: cutoff for vm_id, cutoff in self.finished.items() if vm_id in vm_ids}
        self.begun = {vm_id: begun for vm_id, begun in self.begun.items() if vm_id in vm_ids}
        self.behind &= vm_ids


class Journal(Protocol):
    """A place for one scale set's notes. Losing them may repeat a reimage, but never skips one."""

    @property
    def place(self) -> str: ...

    def lock(self) -> AbstractContextManager[None]:
        """Wait until no other run holds it."""

    def load(self) -> Notes | None:
        """None if they are missing or damaged."""

    def save(self, notes: Notes) -> None:
        """All or nothing."""
