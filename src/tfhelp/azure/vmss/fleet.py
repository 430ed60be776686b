"""The scale set's instances, sorted by what they need, and read again whenever the roll asks."""

from datetime import datetime

from tfhelp.azure.vmss.actions import HOLDS_OLD_DATA
from tfhelp.azure.vmss.advice import refuse_foreign
from tfhelp.azure.vmss.api import ScaleSetApi
from tfhelp.azure.vmss.journal import Journal, Notes
from tfhelp.azure.vmss.scale_set import AzureRoll, Instance
from tfhelp.azure.vmss.staleness import find_cutoff, is_dated_since, is_finished, is_stale, shows_change_since
from tfhelp.azure.vmss.wanted import Change
from tfhelp.errors import Refused, Unknown
from tfhelp.job import Job
from tfhelp.results import Status
from tfhelp.text import listing


class Fleet:
    """Making one waits for Azure to be idle, and fixes the cutoff."""

    def __init__(self, job: Job, api: ScaleSetApi, journal: Journal, change: Change) -> None:
        self._job, self._api, self._journal, self._change = job, api, journal, change
        stored = journal.load()
        self.notes, self.had_journal = stored or Notes(), stored is not None
        self.everyone: list[Instance] = []
        self.stale: list[Instance] = []  # and not skipped
        self.fresh: list[Instance] = []
        self.reimaged: set[str] = set()  # by this run
        self._wait_until_idle()
        self._profile_time = self.scale_set.profile_time
        self.cutoff: datetime = find_cutoff(change, self.scale_set, self.notes, api.now())
        present = {instance.vm_id for instance in self.everyone}
        self.notes.finished = {k: v for k, v in self.notes.finished.items() if k in present}
        self.notes.begun = {k: v for k, v in self.notes.begun.items() if k in present}
        self.notes.behind &= present
        self._sort()

    def refresh(self) -> None:
        self._wait_until_idle()
        if self.scale_set.profile_time != self._profile_time:
            raise self._model_changed(f"its time moved to {self.scale_set.profile_time}")
        self._sort()

    def save(self) -> None:
        if not self._job.dry_run:
            self._journal.save(self.notes)

    def _wait_until_idle(self) -> None:
        for _ in self._job.waiter.polls():
            self.scale_set = self._api.scale_set()
            refuse_foreign(self.scale_set)
            roll, before = self._api.azure_roll(), self.everyone
            self.everyone = self._api.instances(self.scale_set, expected=before)
            for name in sorted({i.name for i in before} - {i.name for i in self.everyone}):
                self._job.progress.say(f"{name} has left the scale set")
                self._job.result.forget(name)
            self._note_evidence(roll)
            busy = ["Azure's own rolling upgrade"] * roll.running + ["the scale set"] * self.scale_set.busy
            busy += [instance.name for instance in self.everyone if instance.busy]
            if not busy or self._job.dry_run:
                break
            self._job.progress.update("Waiting for", listing(busy, most=5))
        if not self.everyone and self.scale_set.capacity and not busy:
            raise Unknown(
                f'"{self.scale_set.name}" has capacity {self.scale_set.capacity}, but Azure lists no instances. '
                "Check that the identity may read its virtual machines, then run this again."
            )

    def _note_evidence(self, roll: AzureRoll) -> None:
        # At every look and at once: Azure's own upgrades, and ours, wipe this evidence out.
        if behind := {i.vm_id for i in self.everyone if i.latest_model is False} - self.notes.behind:
            self.notes.behind |= behind
            self.save()
        after = self._change.model_changed_after
        needed = after and after != self.notes.evidence_for and not is_dated_since(self.scale_set, after)
        if after and needed and shows_change_since(after, self.everyone, roll):
            self.notes.evidence_for, self.notes.evidence_seen_at = after, self._api.now()
            self.save()

    def _sort(self) -> None:
        self.stale, self.fresh = [], []
        record, lagging = self._job.result.record, []
        for instance in self.everyone:
            finished = is_finished(instance, self.cutoff, self.notes)
            if finished and instance.latest_model is False and not instance.reason_to_leave:
                lagging.append(instance.name)
            elif not is_stale(instance, self.cutoff, self.notes):
                self.fresh.append(instance)
                if instance.vm_id not in self.reimaged:
                    record(
                        instance.name,
                        Status.CURRENT,
                        "reimaged earlier" if finished else "built since the change",
                    )
            elif instance.reason_to_leave:
                record(instance.name, Status.SKIPPED, f"{instance.reason_to_leave}; {HOLDS_OLD_DATA}")
            else:
                self.stale.append(instance)
                record(instance.name, Status.PENDING, HOLDS_OLD_DATA)
        if lagging:
            self.notes.change_seen_at = self._api.now()
            self.save()
            raise self._model_changed(f"Azure reports an old model on the finished {listing(lagging)}")

    def _model_changed(self, sign: str) -> Refused:
        return Refused(
            f'the model of "{self.scale_set.name}" has changed since this roll began: {sign}. '
            "Check that the new model is the one you want, then run this again to roll it to every instance."
        )
