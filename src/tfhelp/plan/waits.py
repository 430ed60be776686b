"""Changes that follow from another's mere presence in the plan: deferred reads and replace_triggered_by."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from tfhelp.plan.addresses import Address, Names
from tfhelp.plan.dependencies import Dependencies
from tfhelp.plan.model import Action, Expression, Plan, Resource
from tfhelp.plan.prose import code, codes, command
from tfhelp.plan.references import ANY, SAME, References, Source, direct_source, seen_from
from tfhelp.plan.steps import Cause, Confidence, Group, Question, Step, one_of
from tfhelp.plan.upstream import Upstream
from tfhelp.plan.values import prefixes

_PENDING = (Action.CREATE, Action.UPDATE, Action.REPLACE, Action.DELETE, Action.FORGET)
_TRIGGERING = (Action.UPDATE, Action.REPLACE)
_MOST_TARGETS = 10


class Waits:
    def __init__(
        self, plan: Plan, references: References, upstream: Upstream, dependencies: Dependencies
    ) -> None:
        self._plan, self._references = plan, references
        self._upstream, self._dependencies = upstream, dependencies
        self._within: dict[Names, dict[Names, None]] = defaultdict(dict)
        for resource in plan.resources:
            for module in prefixes(resource.address.names)[1:-1]:
                self._within[module][resource.address.names] = None
        self._depends_on = cache(self._pending_in_depends_on)

    def trigger(self, resource: Resource, step: Step) -> None:
        """`lifecycle` is not in a plan, but a trigger is a dependency in the same module that changes."""
        address = resource.address
        pools = {}
        for dependency in self._dependencies.of(address.names):
            if dependency.source.names[:-1] == address.names[:-1]:
                pool = self._upstream.changes(dependency.source, address, _TRIGGERING)
                namesake = pool.namesake(address)
                if pool.offers:
                    pools[dependency] = namesake if namesake and namesake.offers else pool
        if not self._dependencies.hidden_arguments(address.names):
            pools = {link: pool for link, pool in pools.items() if link.unexplained} or pools
        step.mark = Cause.TRIGGERED
        step.fix = f"if this is not meant, narrow or remove replace_triggered_by in {code(address.block)}."
        step.doubt(Confidence.LIKELY if pools else Confidence.UNKNOWN)
        if pools:
            step.upstream.insert(0, one_of(pool.question for pool in pools.values()))
        else:
            step.cause = Cause.UNKNOWN

    def deferral(self, data: Resource) -> Step:
        """For a data source whose arguments are all known."""
        address = data.address
        # Terraform also waits for what is upstream of a depends_on, which only the state shows.
        for distant in (False, True):
            found = self.holders(address, distant)
            read = [] if distant else self._pending(self._read_by(address), address)
            if found or read:
                return _deferred(address, found, read, distant)
        everywhere = (_any_instance(link.source) for link in self._dependencies.of(address.names))
        rivals = self._pending(everywhere, address)
        fix = f"find the depends_on that holds back {code(address.block)}, and remove it."
        step = Step("is read only at apply", mark=Cause.DEFERRED_DATA, fix=fix)
        step.doubt(Confidence.LIKELY if rivals else Confidence.UNKNOWN)
        step.upstream, step.cause = ([one_of(rivals)], None) if rivals else ([], Cause.UNKNOWN)
        return step

    def holders(self, data: Address, distant: bool = False) -> dict[str, tuple[Group, list[str]]]:
        """The data source and the modules around it, where their depends_on has changes pending."""
        found = {}
        for length in range(len(data.names), 0, -1):
            holder = Address("", data.names[:length], (*data.keys[: length - 1], ""))
            if (pending := self._depends_on(holder, distant))[0].members:
                found[holder.block] = pending
        return found

    def _read_by(self, address: Address) -> list[Source]:
        """A direct reference to a managed resource counts as a depends_on."""
        block = self._plan.blocks.get(address.names)
        expressions = filter(None, [*block.arguments.values(), block.for_each, block.count]) if block else ()
        sources = (_awaited(address.names[:-1], r) for found in expressions for r in found.references)
        return list(filter(None, sources))

    def _pending_in_depends_on(self, holder: Address, distant: bool) -> tuple[Group, list[str]]:
        """The changes that a block's depends_on waits for, and what to target to apply them."""
        scope = holder.names[:-1]
        members: list[Question | Group] = []
        targets = []
        for reference in (
            self._plan.blocks[holder.names].depends_on if holder.names in self._plan.blocks else ()
        ):
            module = (*scope, ".".join(reference[:2]))
            if source := _awaited(scope, reference):
                sources, target = [source], source.names[-1]
            elif len(reference) > 2 and "[" not in reference[-1]:  # one output of a module
                sources = list(self._references.inputs(holder.names, Expression((reference,))).sources)
                target = module[-1]
            else:
                sources = [seen_from(holder.names, names) for names in self._within.get(module, ())]
                target = module[-1]
            if distant:
                further = (o for s in sources for o in (s.names, *self._plan.dependencies.get(s.names, ())))
                sources = [seen_from(holder.names, names) for names in dict.fromkeys(further)]
            pending = self._pending(sources, holder)
            if distant:
                reads = (self._upstream.changes(source, holder, (Action.READ,)) for source in sources)
                pending = pending or [pool.everything for pool in reads if pool.offers]
            if pending:
                members += pending
                targets.append(".".join([*holder.steps[:-1], target]))
        return Group(members, rivals=False), targets

    def _pending(self, sources: Iterable[Source], reader: Address) -> list[Group]:
        managed = (source for source in sources if not source.is_data)
        pools = (self._upstream.changes(source, reader, _PENDING) for source in managed)
        return [pool.everything for pool in pools if pool.offers]


def _awaited(scope: Names, reference: Names) -> Source | None:
    """Terraform waits for every instance of a resource, whichever one is named."""
    source = direct_source(scope, reference)
    return source and replace(source, keys=(*source.keys[:-1], ANY))


def _any_instance(source: Source) -> Source:
    return replace(source, keys=tuple(ANY if key == SAME else key for key in source.keys))


def _deferred(
    data: Address, depends_on: dict[str, tuple[Group, list[str]]], read: list[Group], distant: bool
) -> Step:
    step = Step(mark=Cause.DEFERRED_DATA)
    step.upstream = [*(group for group, _ in depends_on.values()), *read]
    targets = [target for _, found in depends_on.values() for target in found[: _MOST_TARGETS + 1]]
    reasons, remedies = [], []
    if depends_on:
        holders = " and ".join("it" if holder == data.block else holder for holder in depends_on)
        reasons.append(f"{holders} {'has' if len(depends_on) == 1 else 'have'} depends_on")
        remedies.append(f"remove depends_on from {codes(list(depends_on))} and pass the value in")
    if read:
        reasons.append("it refers to a resource that changes")
        remedies.append(f"use the resource's own attributes in place of {code(data.block)}")
        for first in (group.members[0] for group in read):
            assert isinstance(first, Question)
            targets.append(".".join([*first.resource.address.steps[:-1], first.resource.address.names[-1]]))
    step.says = f"is read only at apply, because {' and '.join(reasons)}"
    step.fix = f"{', and '.join(remedies)}, or {apply_first(targets)}."
    if distant:
        step.doubt()
    return step


def apply_first(targets: list[str]) -> str:
    targets = list(dict.fromkeys(targets))
    if not 0 < len(targets) <= _MOST_TARGETS:
        return "apply what it waits for first, with -target"
    return f"apply {command(*(f'-target={target}' for target in targets))} first"
