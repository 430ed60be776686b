"""--fail-on: addresses that must not be replaced or deleted."""

import fnmatch
import re
from collections.abc import Iterator

from tfhelp.plan.addresses import Address, escaped
from tfhelp.plan.model import Resource


class Pattern:
    def __init__(self, text: str) -> None:
        self.text = escaped(text)
        literal = re.sub(r"[\[?]", r"[\g<0>]", _unquoted(self.text))
        self._match = re.compile(fnmatch.translate(literal)).match

    def matches(self, resource: Resource) -> bool:
        """A move does not take a resource past the gate."""
        addresses = filter(None, (resource.address, resource.previous_address))
        return any(self._match(_unquoted(form)) for address in addresses for form in _forms(address))


def _unquoted(text: str) -> str:
    """A shell eats the quotes of an address that is pasted bare, and PowerShell users escape them."""
    return text.replace('\\"', "").replace('"', "")


def _forms(address: Address) -> Iterator[str]:
    """As with -target, a resource covers its instances and a module its contents; here at any depth."""
    steps, names = address.steps, address.names
    for start in range(len(steps)):
        for end in range(start + 1, len(steps) + 1):
            for path in (steps, names):
                yield ".".join([*path[start : end - 1], steps[end - 1]])
                yield ".".join([*path[start : end - 1], names[end - 1]])
