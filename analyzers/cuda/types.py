"""Types with their layout in memory, as far as addresses depend on them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from analyzers.cuda.scalars import integer_type, size_of
from lanewise.sizes import round_up

_VECTOR = re.compile(r"(u?(?:char|short|int|long)|float|double)([1-4])")


@dataclass(frozen=True)
class Type:
    name: str
    kind: Literal["integer", "float", "vector", "record", "pointer", "array", "unknown"] = "unknown"
    size: int | None = None
    alignment: int = 1
    element: "Type | None" = None
    """Of a pointer or an array."""
    fields: tuple[tuple[str, int, "Type"], ...] = ()
    """Each with its name and its offset."""
    is_assumed: bool = False
    """Whether it stands in for a template's argument that no launch gives."""

    def field(self, name: str) -> tuple[int, "Type"] | None:
        return next(((offset, kind) for each, offset, kind in self.fields if each == name), None)

    @property
    def innermost(self) -> "Type":
        """Itself, or what an array of any rank holds."""
        return self.element.innermost if self.kind == "array" and self.element else self


UNKNOWN_TYPE = Type("?")


@lru_cache(maxsize=1024)
def plain_type(spelling: str) -> Type:
    """A type that C or CUDA provides."""
    size = 1 if spelling == "bool" else size_of(spelling)
    if size is None:
        return Type(spelling)
    if vector := _VECTOR.fullmatch(spelling):
        element, count = plain_type(vector[1]), int(vector[2])
        fields = tuple((axis, at * size // count, element) for at, axis in enumerate("xyzw"[:count]))
        return Type(spelling, "vector", size, size // 3 if count == 3 else min(size, 16), fields=fields)
    return Type(spelling, "integer" if spelling == "bool" or integer_type(spelling) else "float", size, size)


INT, FLOAT, DOUBLE = plain_type("int"), plain_type("float"), plain_type("double")


def assumed_type(name: str) -> Type:
    return Type(name, size=4, alignment=4, is_assumed=True)


def pointer_to(element: Type) -> Type:
    return Type(f"{element.name}*", "pointer", 8, 8, element)


def array_of(element: Type, count: int | None) -> Type:
    size = count * element.size if count and count > 0 and element.size else None
    return Type(f"{element.name}[]", "array", size, element.alignment, element, is_assumed=element.is_assumed)


def record_of(name: str, members: Iterable[tuple[str, Type]]) -> Type:
    """Members after one of unknown size are left out, and then the record's size is unknown."""
    fields: list[tuple[str, int, Type]] = []
    end, alignment = 0, 1
    for member, kind in members:
        if kind.size is None or kind.is_assumed:
            return Type(name, "record", fields=tuple(fields))
        offset = round_up(end, kind.alignment)
        fields.append((member, offset, kind))
        end, alignment = offset + kind.size, max(alignment, kind.alignment)
    return Type(name, "record", round_up(end, alignment) or None, alignment, fields=tuple(fields))
