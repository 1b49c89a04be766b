"""Protocol Buffers' wire format, with no schema."""

from collections import defaultdict

_VARINT, _FIXED_64, _DELIMITED, _FIXED_32 = 0, 1, 2, 5


class Message:
    """One level of a message. What is nested in it is not looked at until it is asked for.

    Raises `ValueError` for what is no message.
    """

    def __init__(self, data: memoryview) -> None:
        self._numbers: dict[int, int] = {}
        self._parts: dict[int, list[memoryview]] = defaultdict(list)
        at = 0
        while at < len(data):
            tag, at = _varint(data, at)
            field, kind = tag >> 3, tag & 7
            if not field or kind not in (_VARINT, _FIXED_64, _DELIMITED, _FIXED_32):
                raise ValueError("a field has no valid tag")
            if kind == _VARINT:
                self._numbers[field], at = _varint(data, at)
                continue
            size, at = _varint(data, at) if kind == _DELIMITED else (8 if kind == _FIXED_64 else 4, at)
            if at + size > len(data):
                raise ValueError("a field runs past its end")
            self._parts[field].append(data[at : at + size])
            at += size

    def __contains__(self, field: int) -> bool:
        return field in self._numbers or field in self._parts

    def number(self, field: int) -> int:
        return self._numbers.get(field, 0)

    def data(self, field: int) -> memoryview:
        return self._parts[field][-1] if field in self._parts else memoryview(b"")

    def text(self, field: int) -> str:
        return bytes(self.data(field)).decode(errors="replace")

    def messages(self, field: int) -> list["Message"]:
        return list(map(Message, self._parts.get(field, ())))

    def mapping(self, field: int) -> dict[int, "Message"]:
        return {entry.number(1): Message(entry.data(2)) for entry in self.messages(field)}


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for shift, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * shift
        if byte < 0x80:
            return value, at + shift + 1
    raise ValueError("a number runs past its end")
