"""The roll: one canary, then batches, until the first failure."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from tfhelp.aws import run_command, wrapper
from tfhelp.aws.instances import chunks
from tfhelp.aws.session import Login, Session
from tfhelp.aws.targets import Selection, Target, prepare, when_ready
from tfhelp.aws.wrapper import Mode, Verdict
from tfhelp.batches import BatchSize
from tfhelp.errors import Failed, Unknown
from tfhelp.job import Job
from tfhelp.results import Status
from tfhelp.text import listing, one_line, plural

_DRY_RUN = {
    Mode.RUN: "would run its user data, unless that has been done",
    Mode.ADOPT: "would adopt its user data, unless it has a record",
    Mode.FORCE: "would run its user data",
}


@dataclass(frozen=True)
class Order:
    login: Login
    selection: Selection
    mode: Mode
    revision: str | None
    expect_sha256: str | None
    batch_size: BatchSize
    fail_on_skipped: bool


def rerun(job: Job, order: Order) -> None:
    aws = Session(job, order.login)
    job.progress.say(f"Using {aws.place}")
    targets = prepare(job, aws, order.selection, order.expect_sha256)
    if job.dry_run:
        for target in targets:
            job.result.record(target.id, Status.PENDING, f"dry run: {_DRY_RUN[order.mode]}")
    else:
        _roll(job, aws, order, targets)
    if order.mode is Mode.ADOPT:
        job.progress.say(
            "Running the user data was held back, because this call only adopts. "
            "To run it, change `triggers` in the Terraform module, or use --force in place of --adopt."
        )
    if skipped := job.result.names(Status.SKIPPED):
        if order.fail_on_skipped:
            raise Failed(f"skipped {listing(skipped)}, and --fail-on-skipped is set. The result says why.")
        job.progress.warn(f"skipped {listing(skipped)}")


def next_batch(waiting: Sequence[Target], sent: Sequence[tuple[Target, Status]], size: int) -> list[Target]:
    # A canary that had nothing to apply proves nothing about other user data, so that gets a canary too.
    if all(status is Status.SKIPPED for _, status in sent):
        tried = {target.sha256 for target, _ in sent}
        if canary := next((target for target in waiting if target.sha256 not in tried), None):
            return [canary]
    return list(waiting[:size])


def _roll(job: Job, aws: Session, order: Order, targets: list[Target]) -> None:
    size, number = order.batch_size.of(len(targets)), 0
    waiting = targets
    sent: list[tuple[Target, Status]] = []
    while waiting:
        batch, number = next_batch(waiting, sent, size), number + 1
        ids = dict.fromkeys(target.id for target in batch)
        waiting = [target for target in waiting if target.id not in ids]
        job.progress.say(f"batch {number}/{number + ceil(len(waiting) / size)}: {listing(list(ids), 5)}")
        if number > 1:  # a group may have scaled in since, and one missing instance fails a whole command
            batch = when_ready(job, aws, order.selection, batch)

        commands = {}
        for some in chunks(batch, run_command.MOST_INSTANCES):
            names, script = [target.id for target in some], wrapper.script(order.mode, order.revision, some)
            # The lock and the record make a second copy harmless, unless they are overruled.
            commands[run_command.send(job, aws, names, script, order.mode is not Mode.FORCE)] = names
        verdicts = {}
        for invocation in run_command.follow(job, aws, commands):
            name = invocation.instance_id
            verdict = verdicts[name] = wrapper.judge(invocation, order.selection.named)
            job.result.record(name, verdict.status, verdict.detail)
            job.progress.say(f"{name}: {verdict.detail}")
            job.progress.count(len(targets) - len(waiting) - len(batch) + len(verdicts), len(targets))

        for status, error in ((Status.FAILED, Failed), (Status.UNKNOWN, Unknown)):
            if bad := [target.id for target in batch if verdicts[target.id].status is status]:
                raise error(_explain(bad, verdicts[bad[0]], _rerun_command(aws, order, bad[0]), len(waiting)))
        sent += [(target, verdicts[target.id].status) for target in batch]


def _explain(names: Sequence[str], first: Verdict, rerun_command: str, unreached: int) -> str:
    lines = [f"{names[0]}: {one_line(first.detail)}"]
    if first.output.strip():
        # The margin keeps a CI log from taking a line for a command.
        lines += [
            "The end of its output:",
            *(f"  | {line}" for line in first.output.strip("\n").splitlines()),
        ]
    if names[1:]:
        lines.append(f"Also {first.status}: {listing(names[1:])}.")
    if unreached:
        lines.append(f"Stopped with {plural(unreached, 'instance')} not reached.")
    return "\n".join([*lines, first.advice.format(rerun=rerun_command)])


def _rerun_command(aws: Session, order: Order, instance_id: str) -> str:
    words = ["tfhelp", "ssm-rerun", "--instance-id", instance_id, "--region", aws.region]
    for flag, value in (("--profile", order.login.profile), ("--role-arn", order.login.role_arn)):
        words += [flag, value] if value else []
    return shlex.join(words)
