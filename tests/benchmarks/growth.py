"""Requests, time and memory at ten times the size."""

import json
from contextlib import closing

from benchmarks.measuring import heading, measure, row
from benchmarks.plans import SHAPES
from fakecloud.aws.cloud import FakeAws
from fakecloud.azure.cloud import Azure
from fakecloud.certificates import Certificate
from harness.simulated import SharedClock

LINEAR = 12  # ten, and a fifth for noise


def roll_scale_set(size, folder, env):
    clock = SharedClock(folder / "clock")
    with closing(Azure(Certificate(folder), clock)) as azure:
        web = azure.compute.add_set(size)
        web.update("new")
        cost = measure([*clock.program, "vmss-reimage", "--scale-set-id", web.id], env | azure.env)
        assert web.booted == ["new"] * size
        return cost, len(azure.requests)


def rerun_fleet(size, folder, env):
    clock = SharedClock(folder / "clock")
    with FakeAws(folder, clock) as aws:
        fleet = [aws.stand_in(tags={"Role": "web"}) for _ in range(size)]
        cost = measure([*clock.program, "ssm-rerun", "--tag", "Role=web"], env | aws.env)
        assert {instance.guest.runs for instance in fleet} == {1}
        return cost, len(aws.server.requests)


def compare_sizes(tfhelp, folder, env):
    heading("Instances", "1,000", "100")
    for name, run in (("vmss-reimage", roll_scale_set), ("ssm-rerun", rerun_fleet)):
        (large, many), (small, few) = run(1000, folder, env), run(100, folder, env)
        row(f"`{name}`: requests", many, few, "", most=LINEAR)
        row(f"`{name}`: CPU time", large.cpu_seconds, small.cpu_seconds, "s", most=LINEAR)
        row(f"`{name}`: peak memory", large.megabytes, small.megabytes, "MB", most=LINEAR)

    def explain(shape, size):
        (folder / "plan.json").write_text(json.dumps(shape(size)))
        return measure([tfhelp, "why-replace", folder / "plan.json"], env)

    heading(f"Changes, the worst ratio of {len(SHAPES)} shapes of plan", "50,000", "5,000")
    costs = {name: (explain(shape, 50_000), explain(shape, 5_000)) for name, shape in SHAPES.items()}
    for field, what, unit in (("cpu_seconds", "CPU time", "s"), ("megabytes", "peak memory", "MB")):
        pairs = {name: [getattr(cost, field) for cost in pair] for name, pair in costs.items()}
        worst = max(pairs, key=lambda name: pairs[name][0] / pairs[name][1])
        row(f"`why-replace`: {what} ({worst})", *pairs[worst], unit, most=LINEAR)
