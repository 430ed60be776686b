"""Resource ids. Names become URL segments, and can never be more than one."""

import re
from dataclasses import dataclass
from urllib.parse import quote

CLUSTER = "Microsoft.ContainerService/managedClusters"
SCALE_SET = "Microsoft.Compute/virtualMachineScaleSets"


def parse_name(text: str) -> str:
    if not re.fullmatch(r"[\w().-]*[\w()-]", text):
        raise ValueError(f'"{text}" is not an Azure name, which has only letters, digits and _ - . ( )')
    return text


def parse_subscription(text: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", text.lower()):
        raise ValueError(f'"{text}" is not a subscription id like 00000000-0000-0000-0000-000000000000')
    return text.lower()


@dataclass(frozen=True)
class ResourceId:
    subscription: str
    group: str
    kind: str
    name: str

    @classmethod
    def parse(cls, kind: str, text: str) -> "ResourceId":
        shape = "/subscriptions/{}/resourceGroups/{}/providers/" + kind + "/{}"
        match = re.fullmatch(shape.format(*["([^/]+)"] * 3), "/" + text.strip("/"), re.IGNORECASE)
        if not match:
            raise ValueError(f'"{text}" is not an id like {shape.format("ID", "GROUP", "NAME")}')
        return cls(parse_subscription(match[1]), parse_name(match[2]), kind, parse_name(match[3]))

    def __str__(self) -> str:
        return f"/subscriptions/{self.subscription}/resourceGroups/{self.group}/providers/{self.kind}/{self.name}"

    @property
    def path(self) -> str:
        return quote(str(self))

    @property
    def group_path(self) -> str:
        return quote(f"/subscriptions/{self.subscription}/resourceGroups/{self.group}")
