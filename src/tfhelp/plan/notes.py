"""What the reader should know besides the replacements."""

import re
from collections import defaultdict

from tfhelp.plan.addresses import path_text
from tfhelp.plan.model import Action, Plan, Resource
from tfhelp.plan.prose import code, codes

_BOOT_DATA = re.compile(r"user_data(_base64)?|custom_data")
_SCALE_SET = re.compile(r"azurerm_(\w+_)?virtual_machine_scale_set")


def plan_notes(plan: Plan) -> list[str]:
    notes = []
    if plan.errored:
        notes.append(
            "This plan errored, so it cannot be applied and may lack changes that come after the error."
        )
    if not plan.complete:
        notes.append("This plan is incomplete, as after -target or an error; a full plan may replace more.")
    if plan.lacks_changes:
        notes.append("This plan has resources but no resource_changes, so it cannot show what is replaced.")
    if not plan.blocks and any(resource.action is Action.REPLACE for resource in plan.resources):
        notes.append("This plan has no configuration section, so few links can be followed.")
    edits = defaultdict(list)
    for resource in plan.resources:
        if resource.action is Action.UPDATE:
            for difference in resource.differences():
                name = difference.path[-1] if difference.path else ""
                nested = len(difference.path) > 1 and difference.path[0] != "os_profile"
                if _BOOT_DATA.fullmatch(name) and not (nested or difference.is_noise):
                    how = "may change" if difference.unknown else "changes"
                    what = f"{code(path_text([name]))} {how} in place. {_consequence(resource, name)}"
                    edits[what].append(resource.address.text)
                    break
    return notes + [f"{codes(addresses, 20)}: {what}" for what, addresses in edits.items()]


def _consequence(resource: Resource, name: str) -> str:
    kind = resource.address.type
    if kind == "aws_instance":
        return (
            "That restarts the instance, and the new script does not run. "
            f"tfhelp's {code('terraform-modules/ssm-rerun')} module runs it."
        )
    if _SCALE_SET.fullmatch(kind):
        module = f"tfhelp's {code('terraform-modules/vmss-reimage')} module does that in checked batches."
        if name != "custom_data":
            return f"Running instances will not run it until they are upgraded and reimaged. {module}"
        if resource.after.get("upgrade_mode") == "Manual" and "orchestrated" not in kind:
            return (
                "Running instances get it only when they are reimaged, which in Manual mode the provider "
                f"does with no health check, unless roll_instances_when_required is false. {module}"
            )
        return f"It will not reach running instances until they are upgraded and reimaged. {module}"
    return "Machines that are already running will not run it."
