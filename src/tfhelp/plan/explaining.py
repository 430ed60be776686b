"""One step up the chain from any resource."""

from collections import defaultdict

from tfhelp.plan.addresses import Names, path_text
from tfhelp.plan.advice import advice_for
from tfhelp.plan.dependencies import Dependencies
from tfhelp.plan.edits import describe, name_own_cause
from tfhelp.plan.evidence import Evidence, was_a_timestamp
from tfhelp.plan.model import Action, Expression, Plan, Resource
from tfhelp.plan.moves import Shifts, find_renames
from tfhelp.plan.prose import code, codes, command
from tfhelp.plan.references import Inputs, References
from tfhelp.plan.removals import Removals
from tfhelp.plan.steps import Cause, Confidence, Question, Step
from tfhelp.plan.upstream import Upstream
from tfhelp.plan.values import Difference
from tfhelp.plan.waits import Waits, apply_first

# What feeds a value that is not among a block's arguments: a dynamic block, or else nothing.
_UNSEEN = Inputs(hidden=("an argument that the plan leaves out",), keyed=True)


class Explainer:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._references = References(plan.blocks)
        upstream, dependencies = Upstream(plan), Dependencies(plan, self._references)
        self._evidence = Evidence(plan, upstream, dependencies)
        self._waits = Waits(plan, self._references, upstream, dependencies)
        self._renames, self._shifts = find_renames(plan), Shifts(plan)
        self._removals = Removals(plan, self._references, upstream, self._renames, self._shifts)

    def explain(self, question: Question) -> Step:
        resource, path, item = question
        if resource.action is Action.READ:
            return self._deferred_read(resource)
        if resource.address.is_data:
            return self._early_read(resource)
        if path is not None:
            return self._argument(resource, path, item)
        if resource.action is Action.CREATE:
            return self._creation(resource)
        if resource.action is Action.UPDATE:
            return self._update(resource)
        if resource.action is Action.REPLACE or (resource.action is Action.FORGET and resource.forcing):
            return self._replacement(resource)
        if resource.action is Action.NONE:
            return _outside_change(resource, ())
        return self._removals.explain(resource)

    def _replacement(self, resource: Resource) -> Step:
        step, address, reasons = Step(), resource.address.text, []
        found = resource.forcing_differences()
        if resource.forcing:
            # With nothing else to show for it, an empty value took another form.
            found = found or [Difference(next(iter(resource.forcing_paths)), None, None)]
            reasons.append(self._trace(resource, found, step))
        elif resource.reason in ("", "replace_because_cannot_update") and (
            found := self._edited(resource, resource.differences())
        ):
            # Old formats do not say which attribute forces it, nor whether -replace does.
            reasons.append(f"the plan does not say why, but {self._trace(resource, found, step)}")
            step.rivals = True
            step.doubt()
        if resource.reason == "replace_by_triggers":
            reasons.insert(0, "its replace_triggered_by fired")
            self._waits.trigger(resource, step)
        elif resource.reason == "replace_because_tainted":
            reasons.insert(0, "it is tainted")
            step.cause = Cause.TAINTED
            step.fix = f"if the object is sound, run {command('terraform', 'untaint', address)}."
        elif resource.reason == "replace_by_request":
            reasons.insert(0, "-replace asks for it")
            step.cause = Cause.REQUESTED
            step.fix = f"if this is not meant, plan again without {command(f'-replace={address}')}."
        if not (step.cause or step.upstream):
            reasons = reasons or [resource.reason or "the plan does not say why"]
            _give_up(resource, step)
        verb = "is replaced" if resource.action is Action.REPLACE else "is forgotten and created anew"
        step.says = f"{verb}: {', and '.join(reasons)}"
        return step

    def _update(self, resource: Resource) -> Step:
        step = Step("is updated")
        everything = resource.differences()
        if found := self._edited(resource, everything) or everything:
            what = self._trace(resource, found, step)
            if step.upstream or step.cause is not Cause.CHANGED:
                step.says += f": {what}"
        if not (step.cause or step.upstream):
            step.cause = Cause.CHANGED
            step.fix = f"if it is not meant, undo the change to {_block(resource)}."
            step.doubt()
        return step

    def _argument(self, resource: Resource, path: Names, item: Difference | None) -> Step:
        if not (found := resource.differences(path)):
            return _outside_change(resource, path)
        step, found = Step(), [item] if item else found
        what = self._trace(resource, found, step)
        unset = step.confidence < Confidence.CERTAIN and not any(map(was_a_timestamp, found))
        if not step.upstream and (not step.cause or (step.cause is Cause.ALWAYS_UNKNOWN and unset)):
            return self.explain(Question(resource))
        if resource.action is Action.UPDATE:
            step.says = f"is updated: {what}"
        elif resource.action is Action.CREATE:
            step.says = f"is created: {what}"
        elif resource.forcing_path(path):
            step.says = f"is replaced: {what}"
        else:
            step.says = f"has a new value: {what}"
        return step

    def _creation(self, resource: Resource) -> Step:
        if old := self._renames.old.get(resource):
            return Step("is created in its place", [Question(old)])
        if resource.deleted_outside:
            fix = f"if {_block(resource)} still exists under another id, import it; otherwise apply the plan."
            return Step("was deleted outside Terraform", cause=Cause.DELETED_OUTSIDE, fix=fix)
        fix = f"if nothing that exists was meant to use the new {_block(resource)}, undo that reference."
        return Step("is created", cause=Cause.CHANGED, fix=fix)

    def _early_read(self, data: Resource) -> Step:
        step = Step("gives a new value", confidence=Confidence.LIKELY)
        self._trace_arguments(data, self._edited(data, data.differences()), step, guess=False)
        if not step.upstream:
            step.cause = Cause.DATA_CHANGED
            step.fix = (
                f"pin what {_block(data)} looks up, or put the argument that reads it in ignore_changes. "
                "A plan holds only its new value, so check too whether the lookup or reference was edited."
            )
        return step

    def _deferred_read(self, data: Resource) -> Step:
        if data.reason not in ("", "read_because_config_unknown"):
            return self._waits.deferral(data)
        unknown = [d for d in self._edited(data, data.differences()) if d.unknown]
        step = Step(mark=Cause.DEFERRED_DATA)
        found = unknown or [Difference((), None, None, unknown=True)]
        what = self._trace(data, found, step)
        if not data.reason and not (unknown and step.upstream):  # old formats give no reason
            return self._waits.deferral(data)
        step.says = f"is read only at apply, because {what}"
        if not (step.cause or step.upstream):
            _give_up(data, step)
        if not step.cause:
            direct = [node.resource.address.text for node in step.upstream if isinstance(node, Question)]
            targets = direct if len(direct) == len(step.upstream) else []
            step.fix = (
                f"give {_block(data)} only values that are known at plan time, or {apply_first(targets)}."
            )
        # The plan gives only one reason, though there may be both.
        if holders := self._waits.holders(data.address):
            step.upstream += [changes for changes, _ in holders.values()]
            step.fix += f" The depends_on of {codes(list(holders))} holds it back too."
        return step

    def _edited(self, resource: Resource, found: list[Difference]) -> list[Difference]:
        """The differences in its arguments; failing those, the known ones, as when an argument is removed."""
        found = [difference for difference in found if not difference.is_noise]
        configured = [difference for difference in found if self._expression(resource, difference)]
        return configured or [d for d in found if not d.unknown and not resource.address.is_data]

    def _expression(self, resource: Resource, difference: Difference) -> Expression | None:
        block = self._plan.blocks.get(resource.address.names)
        expression = block.argument(difference.path) if block else None
        # It is the provider that makes a constant unknown.
        return None if expression and expression.constant and difference.unknown else expression

    def _trace(self, resource: Resource, found: list[Difference], step: Step) -> str:
        """Add the causes of the differences to the step, and describe them."""
        own, inputs = self._trace_arguments(resource, found, step, guess=True)
        if own:
            name_own_cause(resource, own, inputs, self._shifts, self._plan.timestamp, step)
        if step.upstream and isinstance(first := step.upstream[0], Question):
            step.advice = step.advice or advice_for(resource, found, first.resource.address.type)[0]
        return describe(resource, found, None if step.upstream else step.cause)

    def _trace_arguments(
        self, resource: Resource, found: list[Difference], step: Step, guess: bool
    ) -> tuple[list[Difference], Inputs]:
        """Return the differences that start in this resource, and the inputs of the first."""
        own = [difference for difference in found if resource.undoes_drift(difference)]
        own_inputs = [Inputs()] if own else []
        arguments: dict[tuple[Expression | None, bool], list[Difference]] = defaultdict(list)
        for difference in found:
            if not resource.undoes_drift(difference):
                arguments[self._expression(resource, difference), difference.unknown].append(difference)
        # An attribute that is unset, or set from a null variable, goes unknown in any replacement.
        # So an unknown that leads nowhere counts only if nothing else does.
        perhaps_unset: list[tuple[list[Difference], Inputs]] = []
        for (expression, unknown), group in sorted(arguments.items(), key=lambda a: a[0] == (None, True)):
            inputs = self._references.inputs(resource.address.names, expression) if expression else _UNSEEN
            links = len(step.upstream)
            needed = bool(expression or not unknown or not (own or links or perhaps_unset))
            if not (rest := self._evidence.weigh(resource, group, inputs, step, guess and needed)):
                continue
            is_call = expression and not expression.references and len(rest[0].path) == 1
            is_function = is_call or any(map(was_a_timestamp, rest))
            if unknown and not is_function and len(step.upstream) == links:
                perhaps_unset += [(rest, inputs)] if expression else []
                continue
            # A plan shows neither what a local is nor what a data source gave before.
            if inputs.hidden or any(source.is_data for source in inputs.sources):
                step.doubt()
            own += rest
            own_inputs.append(inputs if expression else Inputs())
        if perhaps_unset and not (own or step.upstream):
            blind = perhaps_unset[0][1].hidden and not self._plan.dependencies
            step.doubt(Confidence.UNKNOWN if blind else Confidence.LIKELY)
            return perhaps_unset[0]
        return own, own_inputs[0] if own else Inputs()


def _block(resource: Resource) -> str:
    return code(resource.address.block)


def _outside_change(resource: Resource, path: Names) -> Step:
    says = f"was changed outside Terraform{': ' * bool(path)}{path_text(path[:1])}"
    fix = (
        f"undo the outside change to {_block(resource)}, or put the argument that reads it in ignore_changes."
    )
    return Step(says, cause=Cause.DRIFT, fix=fix, confidence=Confidence.LIKELY)


def _give_up(resource: Resource, step: Step) -> None:
    step.cause = Cause.UNKNOWN
    step.fix = f"the plan does not show the cause. Check what the arguments of {_block(resource)} refer to."
    step.doubt(Confidence.UNKNOWN)
