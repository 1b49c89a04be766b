"""The sizes of C's and CUDA's plain types, on a 64-bit host."""

import re
from functools import lru_cache

_FLOAT_BYTES = {
    **dict.fromkeys(
        ("half", "__half", "_Float16", "hip_bfloat16", "__nv_bfloat16", "nv_bfloat16", "__hip_bfloat16"), 2
    ),
    **dict.fromkeys(("float", "half2", "__half2", "__nv_bfloat162", "nv_bfloat162", "__hip_bfloat162"), 4),
    "double": 8,
}
_WORD_BITS = {"char": 8, "short": 16, "long": 64, "int": 32, "unsigned": 32, "signed": 32}
_ALIASES = {"size_t": "u64", "ptrdiff_t": "i64", "uint": "u32", "ulong": "u64", "ushort": "u16", "uchar": "u8"}


@lru_cache(maxsize=1024)
def integer_type(spelling: str) -> str | None:
    """`u32` for `unsigned int`, and so on. None for what is no integer."""
    words = [word for word in spelling.removeprefix("std::").split() if word not in ("const", "volatile")]
    if len(words) == 1 and (sized := re.fullmatch(r"(u?)int(8|16|32|64)_t", words[0])):
        return f"{sized[1] or 'i'}{sized[2]}"
    if words and all(word in _WORD_BITS for word in words):
        bits = next(bits for word, bits in _WORD_BITS.items() if word in words)
        return f"{'u' if 'unsigned' in words else 'i'}{bits}"
    return _ALIASES.get(" ".join(words))


def size_of(spelling: str) -> int | None:
    if vector := re.fullmatch(r"(u?(?:char|short|int|long)|float|double)([1-4])", spelling):
        return (size_of(vector[1]) or 0) * int(vector[2])
    integer = integer_type(spelling)
    return int(integer[1:]) // 8 if integer else _FLOAT_BYTES.get(spelling)
