"""C++'s types, with their widths, signs and layouts in memory."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from analyzers.cuda.scalars import integer_type, size_of
from lanewise.sizes import round_up

_VECTOR = re.compile(r"(u?(?:char|short|int|long)|float|double)([1-4])")
_PAIR = re.compile(r"_*(?:hip_|nv_)?(half|bfloat16)2")
_ALIASES = {"at::Half": "half", "at::BFloat16": "__nv_bfloat16", "cuComplex": "float2"}
_PROMOTED = ("i32", "u32", "i64", "u64")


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
    integer: str | None = None
    """An integer's sign and width, such as `u32`. A `bool` has none."""

    def field(self, name: str) -> tuple[int, "Type"] | None:
        return next(((offset, kind) for each, offset, kind in self.fields if each == name), None)

    @property
    def innermost(self) -> "Type":
        """Itself, or what an array of any rank holds."""
        return self.element.innermost if self.kind == "array" and self.element else self

    @property
    def scalar(self) -> "Type":
        """What an array, a vector or a record starts with."""
        kind = self.innermost
        return kind.fields[0][2].scalar if kind.fields else kind

    @property
    def holds_pointer(self) -> bool:
        kind = self.innermost
        return kind.kind == "pointer" or any(each.holds_pointer for _, _, each in kind.fields)

    @property
    def decayed(self) -> "Type":
        return pointer_to(self.element) if self.kind == "array" and self.element else self

    def is_like(self, other: "Type") -> bool:
        """Whether they are the same but for their spelling."""
        if self.element and other.element:
            return self.element.is_like(other.element)
        if self.kind == "record" or other.kind == "record":
            return self.name == other.name
        own, others = ((it.kind, it.size, it.scalar.integer, "bfloat" in it.name) for it in (self, other))
        return own == others


UNKNOWN_TYPE = Type("?")
BOOL, FLOAT, DOUBLE = Type("bool", "integer", 1, 1), Type("float", "float", 4, 4), Type("double", "float", 8, 8)
INT, UNSIGNED = Type("int", "integer", 4, 4, integer="i32"), Type("unsigned", "integer", 4, 4, integer="u32")
SIZE = Type("size_t", "integer", 8, 8, integer="u64")
DIM3 = Type("dim3", "vector", 12, 4, fields=(("x", 0, UNSIGNED), ("y", 4, UNSIGNED), ("z", 8, UNSIGNED)))
_NAMED = {each.name: each for each in (BOOL, FLOAT, DOUBLE, INT, UNSIGNED, SIZE, DIM3)}


@lru_cache(maxsize=1024)
def plain_type(spelling: str) -> Type:
    """A type that C, CUDA or PyTorch provides."""
    spelling = _ALIASES.get(spelling, spelling)
    pair = _PAIR.fullmatch(spelling)
    if spelling in _NAMED or (size := 4 if pair else size_of(spelling)) is None:
        return _NAMED.get(spelling) or Type(spelling)
    if pair:
        element, count = plain_type("half" if pair[1] == "half" else "__nv_bfloat16"), 2
    elif vector := _VECTOR.fullmatch(spelling):
        element, count = plain_type(vector[1]), int(vector[2])
    else:
        integer = integer_type(spelling)
        return Type(spelling, "integer" if integer else "float", size, size, integer=integer)
    fields = tuple((axis, at * size // count, element) for at, axis in enumerate("xyzw"[:count]))
    return Type(spelling, "vector", size, size // 3 if count == 3 else min(size, 16), fields=fields)


def common_integer(a: Type, b: Type = INT) -> Type:
    """The type in which C++ combines two integers. Given one, it is that one's promotion."""
    if a.kind != "integer" or b.kind != "integer":
        return UNKNOWN_TYPE
    if a.integer not in _PROMOTED or b.integer not in _PROMOTED:
        return a if a.integer in _PROMOTED else b if b.integer in _PROMOTED else INT
    return a if _PROMOTED.index(a.integer) >= _PROMOTED.index(b.integer) else b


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
