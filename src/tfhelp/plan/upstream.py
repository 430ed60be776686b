"""The instances behind a source, and what changes in them.

All of it is indexed and kept, so that a wide for_each which reads another costs the sum, not the product.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tfhelp.plan.addresses import Address, Names
from tfhelp.plan.model import Action, Plan, Resource
from tfhelp.plan.references import ANY, SAME, Source
from tfhelp.plan.steps import Group, Question, one_of
from tfhelp.plan.values import Difference, as_text

Pair = tuple[str, str]


def pair(difference: Difference) -> Pair:
    return as_text(difference.old), as_text(difference.new)


class Offer(NamedTuple):
    """A value that changes upstream, and the question that explains it."""

    difference: Difference
    question: Question


@dataclass(frozen=True, eq=False)
class Pool:
    """What some instances offer. Those that do not change are among `instances` too."""

    instances: list[Resource]
    offers: list[Offer]

    @cached_property
    def question(self) -> Question | Group:
        return one_of(offer.question for offer in self.offers)

    @cached_property
    def everything(self) -> Group:
        return Group([offer.question for offer in self.offers], rivals=False)

    @cached_property
    def by_value(self) -> "dict[Pair, Pool]":
        return self._index(pair)

    @cached_property
    def by_new_value(self) -> "dict[Pair, Pool]":
        return self._index(lambda difference: ("", as_text(difference.new)))

    def _index(self, key: Callable[[Difference], Pair]) -> "dict[Pair, Pool]":
        found: dict[Pair, Pool] = defaultdict(lambda: Pool([], []))
        for difference, question in self.offers:
            if any(values := key(difference)):
                narrowed = question._replace(item=difference) if question.path else question
                found[values].offers.append(Offer(difference, narrowed))
        return dict(found)

    def namesake(self, reader: Address) -> "Pool | None":
        """The instances that have one of the reader's keys, as `a[each.key]` would pick them."""
        pools = (self.by_key[key] for key in reversed(reader.keys) if key in self.by_key)
        return next((pool for pool in pools if len(pool.instances) < len(self.instances)), None)

    @cached_property
    def by_key(self) -> "dict[str, Pool]":
        found: dict[str, Pool] = defaultdict(lambda: Pool([], []))
        for instance in self.instances:
            for key in set(instance.address.keys):
                found[key].instances.append(instance)
        for offer in self.offers:
            for key in set(offer.question.resource.address.keys):
                found[key].offers.append(offer)
        return {key: pool for key, pool in found.items() if key}


class Upstream:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._instances: dict[Names, list[Resource]] = defaultdict(list)
        for resource in plan.resources:
            if not resource.deposed:
                self._instances[resource.address.names].append(resource)
        self._by_keys: dict[tuple[Names, tuple[bool, ...]], dict[Names, list[Resource]]] = {}
        self._pools: dict[tuple[object, ...], Pool] = {}

    def values(self, source: Source, reader: Address, unknown: bool) -> Pool:
        """What becomes unknown in the source, or else what takes a new, known value."""
        keys = _bound(source, reader)
        if (key := (source.names, keys, source.attribute, unknown)) not in self._pools:
            instances = self._select(source.names, keys)
            offers = [offer for r in instances for offer in self._offers(r, source.attribute, unknown)]
            self._pools[key] = Pool(instances, offers)
        return self._pools[key]

    def changes(self, source: Source, reader: Address, actions: tuple[Action, ...]) -> Pool:
        """The instances that have one of the actions, whatever it does to their values."""
        keys = _bound(source, reader)
        if (key := (source.names, keys, actions)) not in self._pools:
            instances = self._select(source.names, keys)
            changing = (r for r in instances if r.action in actions)
            nothing = Difference((), None, None)
            self._pools[key] = Pool(instances, [Offer(nothing, Question(r)) for r in changing])
        return self._pools[key]

    def _select(self, names: Names, keys: Names) -> list[Resource]:
        fixed = tuple(key != ANY for key in keys)

        def chosen(keys: Names) -> Names:
            return tuple(key for key, wanted in zip(keys, fixed, strict=True) if wanted)

        if (names, fixed) not in self._by_keys:
            index = self._by_keys[names, fixed] = defaultdict(list)
            for resource in self._instances.get(names, ()):
                index[chosen(resource.address.keys)].append(resource)
        return self._by_keys[names, fixed].get(chosen(keys), [])

    def _offers(self, resource: Resource, attribute: Names, unknown: bool) -> Iterable[Offer]:
        if resource.is_lost and not (resource.after or resource.after_unknown):
            # It drops out of a list such as `a[*].id`. Its other values are too often shared to tell.
            gone = () if unknown else resource.differences(attribute or ("id",))
            yield from (Offer(difference, Question(resource)) for difference in gone)
            return
        block = self._plan.blocks.get(resource.address.names)
        for difference in resource.differences(attribute):
            argument = block.argument(difference.path) if block else None
            # From null to 0 or false is no noise in an argument that is updated, and read by name.
            is_edit = argument and attribute and resource.action is Action.UPDATE
            if difference.unknown == unknown and (is_edit or not difference.is_noise):
                # A computed attribute changes because the resource does; an argument has its own reason.
                own = argument and not resource.address.is_data and (unknown or resource.before)
                yield Offer(difference, Question(resource, difference.path if own else None))
        if not unknown:
            for difference in resource.drift:
                if difference.path[: len(attribute)] == attribute and not resource.differences(
                    difference.path
                ):
                    yield Offer(difference, Question(resource, difference.path))


def _bound(source: Source, reader: Address) -> Names:
    return tuple(reader.keys[step] if key == SAME else key for step, key in enumerate(source.keys))
