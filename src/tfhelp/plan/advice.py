"""Advice for particular resources. To add some, add a row."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from tfhelp.plan.model import Action, Resource
from tfhelp.plan.prose import code
from tfhelp.plan.steps import Cause
from tfhelp.plan.values import Difference, as_text


@dataclass(frozen=True)
class Advice:
    types: str  # a regular expression
    attribute: str  # one too, for any step of the path that changes
    fix: str  # {block} is the resource's address
    when: Callable[[Resource, Difference], bool] = lambda resource, difference: True
    cause: Cause | None = None  # what the match shows the cause to be
    reads: str = ""  # the type that the value comes from; without one, the change must start here


ADVICE = (
    Advice(
        "aws_instance|aws_launch_configuration|aws_spot_instance_request",
        "ebs_block_device",
        "in {block}, declare the image's root device as root_block_device. AWS never reports it as an "
        "ebs_block_device, so every plan adds it again.",
        when=lambda _, difference: difference.new in ("/dev/sda1", "/dev/xvda") and not difference.old,
        cause=Cause.PERPETUAL_DIFF,
    ),
    Advice(
        "aws_autoscaling_group",
        "name|name_prefix",
        "give {block} a name of its own; its launch_configuration can change in place.",
        reads="aws_launch_configuration",
    ),
    Advice(
        "aws_instance|aws_spot_instance_request",
        "security_groups",
        "in {block}, use vpc_security_group_ids, which changes in place. In a VPC, AWS does not report ids "
        "under security_groups, so every plan adds them again.",
        when=lambda _, difference: as_text(difference.new).startswith("sg-"),
        cause=Cause.PERPETUAL_DIFF,
    ),
    Advice(
        "aws_instance|aws_spot_instance_request",
        "security_groups",
        "in {block}, use vpc_security_group_ids, which changes in place.",
    ),
    Advice(
        "aws_instance",
        "user_data",
        "to keep {block}, add lifecycle {{ ignore_changes = [user_data] }}. Or set "
        "user_data_replace_on_change = false, which restarts the instance without running the new script; "
        "tfhelp's ssm-rerun module runs it.",
        when=lambda resource, _: resource.action is Action.REPLACE,
    ),
    Advice(
        "azurerm_kubernetes_cluster(_node_pool)?",
        "drain_timeout_in_minutes|undrainable_node_behavior",
        "the pool has a drain setting that {block} lacks, and Azure cannot unset one. "
        "Declare it in upgrade_settings, with the pool's value.",
        when=lambda _, difference: not difference.new and not difference.unknown,
    ),
)


def advice_for(resource: Resource, found: list[Difference], reads: str = "") -> tuple[str, Cause | None]:
    for row in ADVICE:
        if row.reads == reads and re.fullmatch(row.types, resource.address.type):
            for difference in found:
                named = any(re.fullmatch(row.attribute, name) for name in difference.path)
                if named and row.when(resource, difference):
                    return row.fix.format(block=code(resource.address.block)), row.cause
    return "", None
