"""The roll: a canary, then batch after batch, each upgraded, reimaged and held at the health gate."""

from dataclasses import replace
from datetime import datetime

from tfhelp.azure.vmss import advice
from tfhelp.azure.vmss.actions import Actions
from tfhelp.azure.vmss.api import Batch, ScaleSetApi
from tfhelp.azure.vmss.fleet import Fleet
from tfhelp.azure.vmss.health import Gate, complaint
from tfhelp.azure.vmss.journal import Begun, Journal
from tfhelp.azure.vmss.next_batch import Service, plan_batches, service_of
from tfhelp.azure.vmss.scale_set import Instance
from tfhelp.azure.vmss.staleness import lacks_only_its_gate
from tfhelp.azure.vmss.wanted import Care, Change
from tfhelp.durations import format_duration
from tfhelp.errors import Failed, Refused
from tfhelp.job import Job
from tfhelp.results import Status
from tfhelp.retries import Attempts, NotRun, PassingFault
from tfhelp.text import listing, plural


def reimage(job: Job, api: ScaleSetApi, journal: Journal, change: Change, care: Care) -> None:
    if job.dry_run:
        Roll(job, api, journal, change, care).rehearse()
        return
    with journal.lock():
        Roll(job, api, journal, change, care).run()


class Roll:
    def __init__(self, job: Job, api: ScaleSetApi, journal: Journal, change: Change, care: Care) -> None:
        self._job, self._api, self._journal, self._change, self._care = job, api, journal, change, care
        self._fleet = Fleet(job, api, journal, change)
        self._actions = Actions(job, api, self._fleet.scale_set)
        self._batches_done = 0
        self._upgraded: set[str] = set()  # a Flexible set may never say so itself

    def rehearse(self) -> None:
        if self._fleet.scale_set.mode == "manual" and not self._fleet.scale_set.flexible:
            self._job.progress.warn(advice.PROVIDER_ROLLS_TOO)
        self._announce()
        self._job.progress.say("Dry run: nothing was changed.")
        self._report_leftovers()

    def run(self) -> None:
        fleet = self._fleet
        self._announce()
        if fleet.stale:
            if self._change.force:
                fleet.notes.forced_at = fleet.cutoff
            fleet.save()
            try:
                self._roll()
            except (Failed, Refused) as error:
                old = listing(self._job.result.names(Status.PENDING, Status.SKIPPED)) or "none"
                kind = Failed if self._actions.wrote or isinstance(error, Failed) else Refused
                raise kind(f"{error}\nStill on the old data: {old}.") from None
        if self._change.force and fleet.notes.forced_at:
            fleet.notes.forced_at = None
            fleet.save()
        self._report_leftovers()

    def _roll(self) -> None:
        fleet, waiter = self._fleet, self._job.waiter
        # The journal must never vouch for a cutoff that lay ahead of the reimage.
        if (ahead := (fleet.cutoff - self._api.arm.date).total_seconds()) > 0:
            waiter.sleep(ahead)
            fleet.refresh()
        attempts = Attempts(self._job)
        while fleet.stale:
            try:
                if resumed := [i for i in fleet.stale if lacks_only_its_gate(i, fleet.cutoff, fleet.notes)]:
                    self._gate("earlier batch", {i: fleet.notes.begun[i.vm_id].at for i in resumed})
                elif self._unwell_on_new_data():
                    self._wait_for_new_data()
                    continue
                else:
                    self._take_batch()
            except PassingFault as fault:
                waiter.sleep(attempts.wait_after(fault))
                fleet.refresh()
                continue
            attempts = Attempts(self._job)
            fleet.refresh()
            if fleet.stale and (pause := self._care.pause_in(fleet.scale_set)):
                self._job.progress.say(f"Pausing for {format_duration(pause)}")
                waiter.sleep(pause)
                fleet.refresh()

    def _plan(self) -> list[list[Instance]]:
        fleet = self._fleet
        size = self._care.size_in(fleet.scale_set).of(len(fleet.everyone))
        todo = [i for i in fleet.stale if not lacks_only_its_gate(i, fleet.cutoff, fleet.notes)]
        return plan_batches(todo, fleet.everyone, size, self._care, not self._batches_done, fleet.notes.begun)

    def _announce(self) -> None:
        fleet, progress = self._fleet, self._job.progress
        stale = f"{len(fleet.stale)} of {plural(len(fleet.everyone), 'instance')} to reimage"
        if not fleet.stale:
            progress.say(f'"{fleet.scale_set.name}": {stale}')
            return
        advice.refuse_blind(fleet.scale_set, self._care)
        batches = len(self._plan())
        least = batches * self._care.hold + max(batches - 1, 0) * self._care.pause_in(fleet.scale_set)
        progress.say(
            f'"{fleet.scale_set.name}": {stale} for the change of {fleet.cutoff:%Y-%m-%d %H:%M:%S %Z}, in '
            f"{plural(batches, 'batch', 'batches')}: at least {format_duration(least)}, plus the reimages"
        )
        if not fleet.had_journal:
            progress.warn(f"no journal at {self._journal.place}; if this roll began before, it starts over.")
        if warning := advice.blocked_fix(fleet.scale_set, len(fleet.everyone)):
            progress.warn(warning)

    def _unwell_on_new_data(self) -> list[str]:
        running = [instance for instance in self._fleet.fresh if instance.running]
        return [f"{i.name} {why}" for i in running if (why := complaint(i, self._care))]

    def _wait_for_new_data(self) -> None:
        """This is what keeps a bad release, rerun or repaired by Azure, from taking a second instance."""
        timeout = self._care.health_timeout_in(self._fleet.scale_set)
        for spent in self._job.waiter.polls():
            self._fleet.refresh()
            if not (unwell := self._unwell_on_new_data()) or not self._fleet.stale:
                return
            if spent >= timeout:
                raise Failed(
                    f"after {format_duration(timeout)}, {listing(unwell)}.\n{advice.UNHEALTHY_ON_NEW_DATA}"
                )
            self._job.progress.update("Waiting before the next batch", listing(unwell, most=5))

    def _take_batch(self) -> None:
        fleet, plan = self._fleet, self._plan()
        batch, canary = plan[0], " (canary)" * (not self._batches_done)
        label = f"batch {self._batches_done + 1}/{self._batches_done + len(plan)}{canary}"
        self._job.progress.count(len(fleet.reimaged), len(fleet.reimaged) + len(fleet.stale))
        if behind := [instance for instance in batch if not self._has_latest_model(instance)]:
            batch = self._upgrade(label, batch, behind)

        self._job.progress.say(f"{label}: reimaging {listing([i.name for i in batch], most=5)}")
        fleet.notes.begun |= {i.vm_id: Begun(fleet.cutoff, self._api.now(), i.disk) for i in batch}
        fleet.save()
        taken = self._actions.perform("reimage", Batch(tuple(batch)))
        self._gate(label, dict.fromkeys(taken.instances, taken.at))
        self._batches_done += 1

    def _has_latest_model(self, instance: Instance) -> bool:
        return instance.vm_id in self._upgraded if instance.latest_model is None else instance.latest_model

    def _upgrade(self, label: str, batch: list[Instance], behind: list[Instance]) -> list[Instance]:
        """A reimage alone would boot the old data. Give the batch as it is afterwards, if still safe to wipe."""
        self._job.progress.say(f"{label}: applying the model to {listing([i.name for i in behind], most=5)}")
        taken = self._actions.perform("manualupgrade", Batch(tuple(behind)))
        self._upgraded |= {instance.vm_id for instance in taken.instances}
        self._fleet.refresh()
        ready = {instance.vm_id for instance in batch}
        now = [i for i in self._fleet.stale if i.vm_id in ready and self._has_latest_model(i)]
        serving = {i.vm_id for i in self._fleet.everyone if service_of(i, self._care) != Service.DOWN}
        last_ones = serving and serving <= ready and not self._care.allow_downtime
        if not now or last_ones or self._unwell_on_new_data():
            raise NotRun(f"{label} is not ready for its reimage after the upgrade")
        return now

    def _gate(self, label: str, reimaged: dict[Instance, datetime]) -> None:
        fleet, record = self._fleet, self._job.result.record
        for instance in reimaged:
            record(instance.name, Status.UNKNOWN, "reimaged, and not yet through the health gate")
        unwell = Gate(self._job, self._api, fleet.scale_set, self._care).judge(label, reimaged)
        for instance in reimaged:
            begun = fleet.notes.begun.pop(instance.vm_id)
            if instance in unwell:
                fleet.notes.begun[instance.vm_id] = replace(begun, failed=True)
                record(instance.name, Status.FAILED, unwell[instance])
            else:
                fleet.notes.finished[instance.vm_id] = fleet.cutoff
                fleet.notes.behind.discard(instance.vm_id)
                fleet.reimaged.add(instance.vm_id)
                checked = "running; health not checked" if self._care.skip_health_check else "healthy"
                record(instance.name, Status.CHANGED, f"reimaged, {checked}")
        fleet.save()
        if unwell:
            reports = listing([f"{instance.name} {why}" for instance, why in unwell.items()])
            way_out = advice.blocked_fix(fleet.scale_set, len(fleet.everyone)) or ""
            raise Failed(
                f"{label} failed its health gate: {reports}.\n{advice.AFTER_A_FAILED_GATE}\n{way_out}".strip()
            )
        self._job.progress.say(f"{label}: passed")

    def _report_leftovers(self) -> None:
        if self._fleet.scale_set.has_health_signal and (unwell := self._unwell_on_new_data()):
            self._job.progress.warn(f"on the new data, {listing(unwell)}.")
        if skipped := self._job.result.names(Status.SKIPPED):
            left = f"{plural(len(skipped), 'instance was', 'instances were')} left on the old data: {listing(skipped)}."
            if self._care.fail_on_skipped:
                raise Failed(f"{left} Start or unprotect them, then run this again.")
            self._job.progress.warn(left)
