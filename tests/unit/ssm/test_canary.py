from tfhelp.aws.rerun import next_batch
from tfhelp.aws.targets import Target
from tfhelp.results import Status

IDLE, IDLE_TOO = Target("i-1", "idle"), Target("i-2", "idle")
BUSY, BUSY_TOO = Target("i-3", "busy"), Target("i-4", "busy")


def test_first_batch_is_one_instance():
    assert next_batch([IDLE, IDLE_TOO, BUSY], [], 3) == [IDLE]


def test_skipped_canary_is_followed_by_one_with_other_user_data():
    assert next_batch([IDLE_TOO, BUSY, BUSY_TOO], [(IDLE, Status.SKIPPED)], 3) == [BUSY]


def test_fleet_with_nothing_to_apply_is_not_taken_one_at_a_time():
    assert next_batch([BUSY_TOO] * 4, [(BUSY, Status.SKIPPED)], 3) == [BUSY_TOO] * 3


def test_canary_that_is_current_has_passed():
    assert next_batch([IDLE, IDLE_TOO, BUSY_TOO], [(BUSY, Status.CURRENT)], 2) == [IDLE, IDLE_TOO]
