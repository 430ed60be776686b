"""From each change up to its roots. Every resource is explained once, however many chains pass through it."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from itertools import chain

from tfhelp.plan.explaining import Explainer
from tfhelp.plan.model import Plan, Resource
from tfhelp.plan.prose import codes
from tfhelp.plan.recursion import solve
from tfhelp.plan.steps import Cause, Confidence, Group, Question, Step

MOST_LINKS = 20
MOST_ROOTS = 20
_HEAD = MOST_LINKS // 2
_TAIL = MOST_LINKS - _HEAD - 1


@dataclass(frozen=True, eq=False, slots=True)
class Link:
    """A resource in a chain, with the answer as seen from there."""

    resource: Resource
    says: str
    via: tuple[str, ...]
    advice: str
    parent: "Link | None"
    length: int
    tail: tuple[str, ...]
    verdict: "Verdict"
    # The plan cannot decide between roots at this very link, so its parent is only the first candidate.
    forks: bool

    @property
    def chain(self) -> list[str]:
        shown = self.length if self.length <= MOST_LINKS else _HEAD
        link: Link | None = self
        addresses: list[str] = []
        while link and len(addresses) < shown:
            addresses.append(link.resource.address.text)
            link = link.parent
        if link:
            addresses += [f"... {self.length - _HEAD - _TAIL} more", *self.tail]
        return addresses


@dataclass(frozen=True, slots=True)
class Verdict:
    # One more than MOST_ROOTS, to show that there are more.
    roots: tuple[str, ...]
    cause: Cause
    confidence: Confidence
    fix: str


@dataclass(frozen=True, slots=True)
class _Answer:
    link: Link | None
    verdict: Verdict
    forks: bool = False


def trace(plan: Plan) -> list[Link]:
    """One link for each replacement, deletion and forget."""
    explainer = Explainer(plan)

    def answer(node: Question | Group) -> Generator[Question | Group, _Answer | None, _Answer]:
        step = (
            explainer.explain(node)
            if isinstance(node, Question)
            else Step("", node.members, rivals=node.rivals)
        )
        found = []
        for upstream in dict.fromkeys(step.upstream):
            # The state remembers old dependencies, which can close a cycle.
            if (result := (yield upstream)) and result.link:
                found.append(result)
            else:
                step.doubt()
        if isinstance(node, Group):
            return _merge(found, step) if found else _Answer(None, _unknown(""))
        return _extend(node.resource, step, found)

    known: dict[Question | Group, _Answer | None] = {}
    answers = (solve(Question(resource), answer, known) for resource in plan.resources if resource.is_lost)
    return [found.link for found in answers if found.link]


def _unknown(address: str) -> Verdict:
    return Verdict((address,), Cause.UNKNOWN, Confidence.UNKNOWN, "the plan does not show the cause.")


def _extend(resource: Resource, step: Step, found: list[_Answer]) -> _Answer:
    address = resource.address.text
    if step.cause:
        own = _Answer(None, Verdict((address,), step.cause, Confidence.CERTAIN, step.fix))
        # Whatever else is true of it, it is replaced for this reason first.
        found = [own, *found] if step.cause in (Cause.TAINTED, Cause.REQUESTED) else [*found, own]
    merged = _merge(found or [_Answer(None, _unknown(address))], step)
    verdict, parent = merged.verdict, merged.link
    if step.mark:
        verdict = replace(verdict, cause=step.mark, fix=step.fix)
    elif merged.forks:
        fix = f"the plan cannot tell which of {codes(verdict.roots[:MOST_ROOTS])} is the cause."
        verdict = replace(verdict, fix=f"{fix} Check what {codes([resource.address.block])} reads.")
    tail = parent.tail if parent else ()
    tail = tail if len(tail) == _TAIL else (address, *tail)
    length = parent.length + 1 if parent else 1
    link = Link(resource, step.says, step.via, step.advice, parent, length, tail, verdict, merged.forks)
    return _Answer(link, verdict)


def _merge(found: list[_Answer], step: Step) -> _Answer:
    verdicts = [answer.verdict for answer in found]
    first = verdicts[0]
    roots = tuple(dict.fromkeys(chain.from_iterable(v.roots for v in verdicts)))[: MOST_ROOTS + 1]
    confidence = min(step.confidence, *(verdict.confidence for verdict in verdicts))
    cause, forks = first.cause, any(answer.forks for answer in found)
    if step.rivals and len(found) > 1:
        confidence = min(confidence, Confidence.LIKELY)
        if any(set(verdict.roots) != set(roots) for verdict in verdicts):
            confidence, forks = Confidence.UNKNOWN, True
            cause = cause if all(verdict.cause is cause for verdict in verdicts) else Cause.UNKNOWN
    merged = Verdict(roots, cause, confidence, first.fix)
    return _Answer(found[0].link, first if merged == first else merged, forks)
