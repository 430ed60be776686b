"""What an expression reads, followed through module inputs and outputs. It is the same for every instance."""

from collections.abc import Generator, Mapping
from dataclasses import dataclass, replace

from tfhelp.plan.addresses import Names, attribute_names
from tfhelp.plan.model import Block, Expression
from tfhelp.plan.recursion import solve

# In place of a key: the one that the reader has at that step of its own address, or any.
SAME, ANY = "same", "any"
_MOST_HOPS = 4


@dataclass(frozen=True, slots=True)
class Source:
    names: Names
    keys: tuple[str, ...]
    attribute: Names = ()
    via: Names = ()
    # It is one part of a larger value, and the reader may take another.
    loose: bool = False

    @property
    def is_data(self) -> bool:
        return self.names[-1].startswith("data.")


@dataclass(frozen=True, slots=True)
class Inputs:
    sources: tuple[Source, ...] = ()
    # The way to the locals that it reads. A plan does not hold what they are.
    hidden: Names = ()
    variables: Names = ()
    # It reads each.key, each.value or count.index, so it probably picks one instance of a source.
    keyed: bool = False
    # It reads one part of a local, and what the local depends on may be in another.
    partial: bool = False


_Place = tuple[Names, Expression, Expression | None]


class References:
    def __init__(self, blocks: Mapping[Names, Block]) -> None:
        self._blocks = blocks
        self._known: dict[_Place, Inputs | None] = {}

    def inputs(self, names: Names, expression: Expression) -> Inputs:
        """For an expression in the block with those names."""
        return solve((names[:-1], expression, self._blocks[names].for_each), self._follow, self._known)

    def _follow(self, place: _Place) -> Generator[_Place, Inputs | None, Inputs]:
        scope, expression, for_each = place
        parts = []
        for reference in expression.references:
            kind, name, rest = reference[0], reference[1], reference[2:]
            if kind == "local":
                parts.append(Inputs(hidden=(f"local.{name}",), partial=bool(rest)))
            elif kind in ("each", "count"):
                parts.append(Inputs(keyed=True))
                if name == "value" and for_each:
                    parts.append(_through((yield scope, for_each, None), "each.value", loose=True))
            elif kind == "var" and not scope:
                parts.append(Inputs(variables=(f"var.{name}",)))
            elif kind == "var":
                call = self._blocks[scope]
                if argument := call.arguments.get((name,)):
                    given = yield scope[:-1], argument, call.for_each
                    parts.append(_through(given, f"var.{name}", loose=bool(rest)))
            elif kind == "module":
                parts += yield from self._outputs((*scope, f"module.{name}"), rest)
            elif source := direct_source(scope, reference):
                parts.append(Inputs((source,)))
        return Inputs(
            tuple({(s.names, s.keys, s.attribute): s for part in parts for s in part.sources}.values()),
            tuple(dict.fromkeys(name for part in parts for name in part.hidden))[:_MOST_HOPS],
            tuple(dict.fromkeys(name for part in parts for name in part.variables))[:_MOST_HOPS],
            any(part.keyed for part in parts),
            any(part.partial for part in parts),
        )

    def _outputs(self, module: Names, rest: Names) -> Generator[_Place, Inputs | None, list[Inputs]]:
        key, rest = _key(rest)
        outputs = self._blocks[module].outputs if module in self._blocks else {}
        wanted = [name for name in attribute_names(rest)[:1] if name in outputs]
        parts = [] if outputs else [Inputs(hidden=module[-1:])]
        for name in wanted or outputs:
            hop = f"{module[-1]}.{name}" if wanted else module[-1]
            inner = _through((yield module, outputs[name], None), hop, loose=len(rest) != 1)
            sources = tuple(_with_key(source, len(module) - 1, key) for source in inner.sources)
            parts.append(replace(inner, sources=sources))
        return parts


def direct_source(scope: Names, reference: Names) -> Source | None:
    """The resource or data source that a reference names, if it names one."""
    if reference[0] in ("var", "local", "module", "each", "count", "path", "terraform", "self", "ephemeral"):
        return None
    length = 3 if reference[0] == "data" else 2
    key, rest = _key(reference[length:])
    names = (*scope, ".".join(reference[:length]))
    return Source(names, (*[SAME] * len(scope), key), attribute_names(rest))


def seen_from(reader: Names, names: Names) -> Source:
    """A block that is known only by name: within the modules that both are in, it is the same instance."""
    shared = [SAME if names[:end] == reader[:end] else ANY for end in range(1, len(names))]
    return Source(names, (*shared, ANY), loose=True)


def _key(rest: Names) -> tuple[str, Names]:
    return (rest[0], rest[1:]) if rest and rest[0].startswith("[") else (ANY, rest)


def _with_key(source: Source, step: int, key: str) -> Source:
    if source.keys[step : step + 1] != (SAME,):
        return source
    return replace(source, keys=(*source.keys[:step], key, *source.keys[step + 1 :]))


def _through(inputs: Inputs | None, hop: str, loose: bool) -> Inputs:
    inputs = inputs or Inputs()
    sources = (replace(s, via=(hop, *s.via)[:_MOST_HOPS], loose=s.loose or loose) for s in inputs.sources)
    return replace(inputs, sources=tuple(sources), hidden=inputs.hidden and (hop, *inputs.hidden))
