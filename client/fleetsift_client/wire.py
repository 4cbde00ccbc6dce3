"""Counts the fields of a serialized message without building it.

Two bytes on the wire can become thirty in protobuf's parser, so a size limit alone does not bound memory.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError

_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_ONE_VALUE = (FieldDescriptor.TYPE_STRING, FieldDescriptor.TYPE_BYTES)


def has_more_fields(data: bytes, descriptor: Any, limit: int) -> bool:
    """Nested fields count, and a packed field once for each byte. Raises DecodeError if the framing is broken."""
    for count in _counts(memoryview(data), descriptor):
        limit -= count
        if limit < 0:
            return True
    return False


def _counts(data: memoryview, descriptor: Any) -> Iterator[int]:
    position, fields = 0, descriptor.fields_by_number
    while position < len(data):
        yield 1
        tag, position = _varint(data, position)
        if tag & 7 == _VARINT:
            _, position = _varint(data, position)
        elif tag & 7 == _DELIMITED:
            length, start = _varint(data, position)
            position, field = start + length, fields.get(tag >> 3) if tag < 1 << 31 else None
            if field and field.message_type:
                yield from _counts(data[start:position], field.message_type)
            elif field and field.type not in _ONE_VALUE:
                yield length
        elif tag & 7 in _FIXED_BYTES:
            position += _FIXED_BYTES[tag & 7]
        else:
            raise DecodeError("proto3 has no groups")


def _varint(data: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise DecodeError("a varint does not end")
