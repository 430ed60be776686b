"""Repeating requests: a read freely, a write only when it is known not to have run."""

from collections.abc import Callable
from itertools import count
from typing import TypeVar

import tenacity

from tfhelp.durations import format_duration
from tfhelp.errors import Unknown
from tfhelp.job import Job

T = TypeVar("T")

ATTEMPTS = 10


class PassingFault(Unknown):
    """A 5xx, a timeout or a lost reply. If the request was a write, it may have run."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class NotRun(PassingFault):
    """The request certainly did not run: the connection was never made, or the service turned it away."""


class Throttled(NotRun):
    """The service is up and asks for patience, so only --timeout limits the attempts."""


def backoff(job: Job, fault: PassingFault, attempt: int) -> float:
    """About two minutes in all at the default --poll-interval, but never less than Retry-After."""
    return max(fault.retry_after or 0, job.waiter.poll_interval * min(2.0 ** min(attempt - 4, 3), 6))


def retry(job: Job, call: Callable[[], T], on: type[PassingFault] = PassingFault) -> T:
    faults = count(1)

    def fault_of(state: tenacity.RetryCallState) -> PassingFault:
        fault = state.outcome and state.outcome.exception()
        assert isinstance(fault, PassingFault)
        return fault

    def give_up(state: tenacity.RetryCallState) -> T:
        # No longer a PassingFault, so that an enclosing retry does not multiply the attempts.
        raise Unknown(f"{fault_of(state)}\nGave up after {ATTEMPTS} attempts. Run this again to go on.")

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(on),
        stop=lambda state: not isinstance(fault_of(state), Throttled) and next(faults) >= ATTEMPTS,
        wait=lambda state: backoff(job, fault_of(state), state.attempt_number),
        before_sleep=lambda state: job.progress.say(
            f"{fault_of(state)}; trying again in {format_duration(state.upcoming_sleep)}"
        ),
        sleep=job.waiter.sleep,
        retry_error_callback=give_up,
    )(call)


def send_once(job: Job, write: Callable[[], T]) -> T:
    """Send a write through the gate, again only after NotRun.

    Any other PassingFault reaches the caller, who must look at the target before sending it again.
    """

    def gated() -> T:
        job.before_write()
        return write()

    return retry(job, gated, on=NotRun)
