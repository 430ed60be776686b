"""Which of the things that an argument reads made it change. Values decide; failing that, references do."""

import re
from collections import defaultdict
from dataclasses import dataclass

from tfhelp.plan.dependencies import Dependencies, Dependency
from tfhelp.plan.model import Action, Plan, Resource
from tfhelp.plan.references import Inputs, Source
from tfhelp.plan.steps import Group, Question, Step, all_of, one_of
from tfhelp.plan.upstream import Pair, Pool, Upstream, pair
from tfhelp.plan.values import Difference, as_text, decoded, leaves

# Equal values are looked up in an index. A search for one value inside another is made only among this many.
_MOST_SEARCHED = 40
# Shorter values turn up inside others, or equal each other, by chance.
_SHORTEST_PART, _SHORTEST_ID = 3, 8
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")


@dataclass(frozen=True, eq=False)
class Suspect:
    source: Source
    pool: Pool
    namesake: Pool | None
    # Set if only the state shows the link.
    dependency: Dependency | None

    @property
    def likeliest(self) -> Pool:
        return self.namesake if self.namesake and self.namesake.offers else self.pool

    @property
    def example(self) -> Resource:
        return self.likeliest.offers[0].question.resource

    @property
    def is_exact(self) -> bool:
        """The configuration names this very attribute of this very instance."""
        return bool(self.source.attribute) and not self.source.loose and len(self.pool.instances) == 1


# For each suspect, the upstream values that a difference repeats, and the questions that explain them.
_Matches = dict[Suspect, dict[Pair, Question | Group]]


class Evidence:
    def __init__(self, plan: Plan, upstream: Upstream, dependencies: Dependencies) -> None:
        self._plan, self._upstream, self._dependencies = plan, upstream, dependencies

    def weigh(
        self, resource: Resource, found: list[Difference], inputs: Inputs, step: Step, guess: bool
    ) -> list[Difference]:
        """Add to the step what caused the differences, and return those that may start here.

        They are all of one argument, and all unknown or all known. Without `guess`, only values count.
        """
        suspects = self._suspects(resource, inputs, found[0].unknown)
        hits = _hits(found, suspects)
        for difference, matches in hits.items():
            _blame_matches(step, inputs, difference, matches)
        matched = {suspect for matches in hits.values() for suspect in matches}
        others = [suspect for suspect in suspects if suspect not in matched]
        rest = [difference for difference in found if difference not in hits]
        if not guess:
            return []
        if found[0].unknown:
            if hits and all(s.dependency and not s.dependency.unexplained for s in matched):
                # The equal value may be a second copy of what the local really reads.
                near = [s for s in others if s.dependency and self._is_near(resource, s, inputs)]
                _blame(step, inputs, near)
                rest += filter(was_a_timestamp, hits)
                step.rivals |= bool(near or any(map(was_a_timestamp, hits)))
            # A value that only contains an upstream one may well contain another.
            if rest or any(pair(d) not in s.pool.by_value for d, matches in hits.items() for s in matches):
                return self._guess_unknown(resource, rest, others, inputs, step, bool(hits))
        elif rest:
            if hits:  # the rest may be made from what matched
                step.doubt()
                step.rivals |= bool(inputs.hidden)
            return self._guess_known(resource, rest, others, inputs, step)
        if any(suspect.is_exact and not suspect.example.is_read_at_plan for suspect in others):
            step.doubt()  # the other branch of a conditional, perhaps, or one that it has just switched to
        return []

    def _suspects(self, resource: Resource, inputs: Inputs, unknown: bool) -> list[Suspect]:
        links: list[tuple[Source, Dependency | None]] = [(source, None) for source in inputs.sources]
        if inputs.hidden:
            named = {(source.names, source.attribute[:1]) for source in inputs.sources}
            for link in self._dependencies.feeding(resource.address.names, not resource.is_read_at_plan):
                if named.isdisjoint((link.source.names, path) for path in ((), link.source.attribute)):
                    links.append((link.source, link))
        suspects = []
        for source, dependency in links:
            if (pool := self._upstream.values(source, resource.address, unknown)).offers:
                namesake = pool.namesake(resource.address) if inputs.keyed else None
                suspects.append(Suspect(source, pool, namesake, dependency))
        return suspects

    def _guess_unknown(
        self,
        resource: Resource,
        rest: list[Difference],
        suspects: list[Suspect],
        inputs: Inputs,
        step: Step,
        matched: bool,
    ) -> list[Difference]:
        clocks = list(filter(was_a_timestamp, rest))
        exact = [suspect for suspect in suspects if suspect.is_exact]
        for suspect in exact:
            _blame(step, inputs, [suspect])
        near = [suspect for suspect in suspects if self._is_near(resource, suspect, inputs)]
        if exact or not rest:
            _blame(step, inputs, [suspect for suspect in near if suspect.dependency])
            # An old value that is not in the reader's was hashed, or else the reader did not use it before.
            unmatched = [suspect for suspect in exact if suspect.example.before and resource.before]
            if len(near) > len(exact) or len(exact) > len(rest) or clocks or unmatched:
                step.doubt()
            # With no old value to compare, the time may have come from upstream.
            return clocks if len(unmatched) == len(exact) else []
        if matched or near:
            _blame(step, inputs, near)
            step.doubt()
            step.rivals |= bool(clocks and near)
            return clocks
        _blame(step, inputs, suspects)
        step.rivals |= bool(suspects)
        if suspects:
            step.doubt()
            # Their old values did not match, unless they have none to compare.
            untested = self._plan.relevant and any(not suspect.example.before for suspect in suspects)
            return rest if clocks or not untested else []
        if inputs.hidden and not clocks and (unclaimed := self._dependencies.unclaimed):
            sources = unclaimed[:_MOST_SEARCHED]
            pools = (self._upstream.values(source, resource.address, True) for source in sources)
            if questions := [pool.question for pool in pools if pool.offers]:
                step.upstream += questions
                step.rivals = True
        return rest

    def _guess_known(
        self, resource: Resource, rest: list[Difference], suspects: list[Suspect], inputs: Inputs, step: Step
    ) -> list[Difference]:
        if not suspects:
            return rest
        was = " ".join(decoded(value) for _, value in leaves(resource.before.get(rest[0].path[0])))
        shrank = any(difference.new is None for difference in rest)
        step.doubt()
        suspects = [suspect for suspect in suspects if _may_have_changed(suspect, "" if shrank else was)]
        if exact := [s for s in suspects if s.is_exact and not s.example.is_read_at_plan]:
            for suspect in exact:
                _blame(step, inputs, [suspect])
            return []
        _blame(step, inputs, suspects)
        step.rivals |= bool(suspects)
        return rest

    def _is_near(self, resource: Resource, suspect: Suspect, inputs: Inputs) -> bool:
        if suspect.namesake and not suspect.namesake.offers:
            return False
        if not suspect.dependency:
            return True
        # Nothing else accounts for the dependency, and no other argument could hide it.
        alone = self._dependencies.hidden_arguments(resource.address.names) <= 1
        return alone and suspect.dependency.unexplained and not inputs.partial


def was_a_timestamp(difference: Difference) -> bool:
    return bool(_TIMESTAMP.search(as_text(difference.old)))


def _hits(found: list[Difference], suspects: list[Suspect]) -> dict[Difference, _Matches]:
    by_value: dict[Pair, list[Difference]] = defaultdict(list)
    for difference in dict.fromkeys(found):
        old, new = pair(difference)
        # The plan has no old value for a data source or a new resource.
        for values in {(old, new), ("", new)}:
            by_value[values].append(difference)
    hits: dict[Difference, _Matches] = defaultdict(dict)
    all_new = all(difference.old is None for difference in found)
    for suspect in suspects:
        for pool in filter(None, (suspect.namesake, suspect.pool)):
            offered = pool.by_new_value if all_new else pool.by_value
            for values in sorted(by_value.keys() & offered.keys()):
                if suspect.is_exact or not {"true", "false"} & set(values):
                    for difference in by_value[values]:
                        hits[difference].setdefault(suspect, {values: offered[values].question})
    unsure = [d for d in found if all(suspect.dependency for suspect in hits.get(d, ()))]
    for difference in unsure[:_MOST_SEARCHED] if suspects else ():
        old, new = decoded(difference.old), decoded(difference.new)
        for suspect in suspects:
            offered = suspect.likeliest.by_value
            if len(offered) <= _MOST_SEARCHED and (parts := [v for v in offered if _within(v, old, new)]):
                # net-1 is inside net-12 too.
                whole = (v for v in parts if not any(v != w and v[0] in w[0] and v[1] in w[1] for w in parts))
                hits[difference].setdefault(suspect, {v: offered[v].question for v in whole})
    return hits


def _within(upstream: Pair, old: str, new: str) -> bool:
    was, now = upstream
    if was and now and old.replace(was, now) == new:
        return True
    if now:
        return len(now) >= _SHORTEST_PART and now in new and now not in old
    return len(was) >= _SHORTEST_PART and was in old and was not in new


def _may_have_changed(suspect: Suspect, was: str) -> bool:
    """For a suspect whose value is not to be seen in the new one, though a hash of it may be."""
    if suspect.namesake and not suspect.namesake.offers:
        return False
    if not suspect.example.is_read_at_plan:
        return suspect.example.action != Action.CREATE and (
            suspect.is_exact or suspect.example.action != Action.NONE
        )
    if suspect.dependency and not suspect.dependency.unexplained:
        return False
    offers = suspect.likeliest.offers[:_MOST_SEARCHED]
    seen = (as_text(offer.difference.new) in was for offer in offers)
    return not (all(seen) if suspect.is_exact else any(seen))


def _blame_matches(step: Step, inputs: Inputs, difference: Difference, matches: _Matches) -> None:
    suspects = [suspect for suspect in matches if not suspect.dependency] or list(matches)
    step.upstream.append(one_of(all_of(matches[suspect].values()) for suspect in suspects))
    step.via = step.via or _via(suspects[0], inputs)
    values = pair(difference)
    distinctive = values in suspects[0].pool.by_value and max(map(len, values)) >= _SHORTEST_ID
    if suspects[0].dependency or not (suspects[0].is_exact or distinctive):
        step.doubt()
    old, new = decoded(difference.old), decoded(difference.new)
    for was, now in matches[suspects[0]]:
        old = old.replace(was, now) if was else old
    if not (difference.unknown or old == new or values in matches[suspects[0]]):
        step.doubt()  # something else changed in the value too


def _blame(step: Step, inputs: Inputs, rivals: list[Suspect]) -> None:
    if rivals:
        step.upstream.append(one_of(suspect.likeliest.question for suspect in rivals))
        step.via = step.via or _via(rivals[0], inputs)


def _via(suspect: Suspect, inputs: Inputs) -> tuple[str, ...]:
    return inputs.hidden if suspect.dependency else suspect.source.via
