"""Jobs and results as JSON with attachments. Only the `lanewise` package's own dataclasses can be rebuilt."""

import dataclasses
import importlib
from pathlib import Path
from typing import Any

from lanewise.sources import Source

# In the worker the package has a private name, so tags leave it out.
_PACKAGE = Source.__module__.rpartition(".")[0]


class Encoder:
    def __init__(self) -> None:
        self.attachments: list[bytes] = []

    def encode(self, value: object) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if value is None or isinstance(value, bool | int | float):
            return value
        if isinstance(value, tuple | list):
            return [self.encode(item) for item in value]
        if isinstance(value, bytes):
            self.attachments.append(value)
            return {"bytes": len(self.attachments) - 1}
        if isinstance(value, Path):
            return {"path": self.text(str(value))}
        if isinstance(value, dict):
            return {"dict": [[self.encode(key), self.encode(item)] for key, item in value.items()]}
        return self.record(value)

    def text(self, value: str) -> str:
        return value

    def record(self, value: Any) -> Any:
        module = type(value).__module__
        if not (dataclasses.is_dataclass(value) and module.startswith(_PACKAGE + ".")):
            raise TypeError(f"{module}.{type(value).__qualname__} cannot travel to or from a worker")
        return {
            "record": f"{module.removeprefix(_PACKAGE)}:{type(value).__qualname__}",
            "fields": {field.name: self.encode(getattr(value, field.name)) for field in dataclasses.fields(value)},
        }


class Decoder:
    def __init__(self, attachments: list[bytes]) -> None:
        self.attachments = attachments

    def decode(self, data: Any) -> Any:
        match data:
            case list():
                return tuple(self.decode(item) for item in data)
            case {"record": str(tag), "fields": dict(fields)}:
                return _record_class(tag)(**{name: self.decode(item) for name, item in fields.items()})
            case {"bytes": int(index)}:
                return self.attachments[index]
            case {"path": str(path)}:
                return self.path(path)
            case {"dict": list(items)}:
                return {self.decode(key): self.decode(item) for key, item in items}
            case dict():
                return self.other(data)
        return data

    def path(self, text: str) -> Path:
        return Path(text)

    def other(self, data: dict[str, Any]) -> Any:
        raise ValueError(f"unknown value with keys {sorted(data)}")


def _record_class(tag: str) -> Any:
    module, _, name = tag.partition(":")
    if not module.startswith(".") or ".." in module:
        raise ValueError(f"unknown record {tag}")
    found = getattr(importlib.import_module(module, _PACKAGE), name)
    if not (isinstance(found, type) and dataclasses.is_dataclass(found)):
        raise ValueError(f"unknown record {tag}")
    return found


class JobEncoder(Encoder):
    """Sets a job's sources aside, to be staged as files."""

    def __init__(self) -> None:
        super().__init__()
        self.sources: dict[Path, Source] = {}

    def record(self, value: Any) -> Any:
        if not isinstance(value, Source):
            return super().record(value)
        if self.sources.setdefault(value.path, value).text != value.text:
            raise ValueError(f"a job holds two versions of {value.path}")
        return {"staged": str(value.path)}


class JobDecoder(Decoder):
    """Moves a job's paths into the staged tree."""

    def __init__(self, attachments: list[bytes], tree: Path) -> None:
        super().__init__(attachments)
        self.tree = tree

    def path(self, text: str) -> Path:
        return Path(f"{self.tree}{text}" if text.startswith("/") else text)

    def other(self, data: dict[str, Any]) -> Source:
        path = self.path(data["staged"])
        return Source(path, path.read_bytes().decode())


class ResultEncoder(Encoder):
    """Moves paths back out of the staged tree, also those inside messages."""

    def __init__(self, tree: Path) -> None:
        super().__init__()
        self.tree = str(tree)

    def text(self, value: str) -> str:
        return value.replace(self.tree, "")
