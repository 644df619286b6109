"""Reads scalars out of TensorBoard's event files.

A record is an 8-byte length, its checksum, an `Event` message and that message's checksum.
"""

import re
import struct
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import google_crc32c
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

NAME_PART = "tfevents"  # TensorBoard takes every file whose name holds this.
HEADER, CHECKSUM = struct.Struct("<QI"), struct.Struct("<I")
MAX_RECORD_BYTES = 1024**2  # A larger one holds a picture, a sound or a graph, and is passed over unread.
BLOCK_BYTES = HEADER.size + MAX_RECORD_BYTES + CHECKSUM.size
_MAY_BE_HEADER = re.compile(rb"(?=(?!\0{4}).{4}\0{4}.{4})", re.DOTALL)
# By TensorFlow's number for a type: how `tensor_content` packs it, and the field that holds it otherwise.
_NUMBER_TYPES = {
    1: ("<f", "float_val"),
    2: ("<d", "double_val"),
    3: ("<i", "int_val"),
    9: ("<q", "int64_val"),
}
# The fields that are needed here, from TensorFlow's event.proto, summary.proto and tensor.proto.
_MESSAGES = {
    "Event": ["double wall_time 1", "int64 step 2", "Summary summary 5"],
    "Summary": ["repeated Value value 1"],
    "Value": ["bytes tag 1", "float simple_value 2", "Tensor tensor 8", "Metadata metadata 9"],
    "Metadata": ["PluginData plugin_data 1"],
    "PluginData": ["bytes plugin_name 1"],
    "Tensor": [
        "int32 dtype 1",
        "Shape tensor_shape 2",
        "bytes tensor_content 4",
        "repeated float float_val 5",
        "repeated double double_val 6",
        "repeated int32 int_val 7",
        "repeated int64 int64_val 10",
    ],
    "Shape": ["repeated bytes dim 2"],
}


class Event(NamedTuple):
    wall_time: float
    step: int
    scalars: list[tuple[bytes, float]]  # By tag.


def read_block(block: bytes) -> tuple[list[Event], int]:
    """Return the whole events, and the offset at which to read on. That may lie past the block's end."""
    events, offset = [], 0
    while offset + HEADER.size <= len(block):
        if (length := _length_at(block, offset)) is None:
            offset = _next_header(block, offset)
            continue
        start = offset + HEADER.size
        end = start + length + CHECKSUM.size
        if length <= MAX_RECORD_BYTES:
            if end > len(block):
                break
            message = block[start : start + length]
            if _checksum(message) == CHECKSUM.unpack_from(block, start + length)[0]:
                events += _parsed(message)
        offset = end
    return events, offset


def _checksum(data: bytes) -> int:
    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _length_at(block: bytes, offset: int) -> int | None:
    length, checksum = HEADER.unpack_from(block, offset)
    return length if length < 2**32 and _checksum(block[offset : offset + 8]) == checksum else None


def _next_header(block: bytes, damaged: int) -> int:
    candidates = (found.start() for found in _MAY_BE_HEADER.finditer(block, damaged + 1))
    return next((each for each in candidates if _length_at(block, each)), len(block) - HEADER.size + 1)


def _parsed(message: bytes) -> list[Event]:
    try:
        event = _event_class().FromString(message)
    except DecodeError:
        return []
    return [Event(event.wall_time, event.step, list(_scalars(event.summary.value)))]


def _scalars(values: Any) -> Iterator[tuple[bytes, float]]:
    for value in values:
        if value.HasField("simple_value"):
            yield value.tag, _shortened(value.simple_value)
        # A writer may name the plugin only in a tag's first event.
        elif value.metadata.plugin_data.plugin_name in (b"scalars", b""):
            yield from ((value.tag, number) for number in _tensor_as_number(value.tensor))


def _tensor_as_number(tensor: Any) -> list[float]:
    if tensor.tensor_shape.dim or tensor.dtype not in _NUMBER_TYPES:
        return []
    packing, field = _NUMBER_TYPES[tensor.dtype]
    is_packed = len(tensor.tensor_content) == struct.calcsize(packing)
    numbers = struct.unpack(packing, tensor.tensor_content) if is_packed else getattr(tensor, field)[:1]
    return [_shortened(each) if packing == "<f" else float(each) for each in numbers]


def _shortened(single: float) -> float:
    """Drop the digits that a 32-bit float does not have, so that 0.3 is not 0.30000001192."""
    return single if single.is_integer() else float(f"{single:.7g}")


@cache
def _event_class() -> Any:
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="event.proto")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for *repeated, kind, field_name, number in map(str.split, fields):
            label = kinds.LABEL_REPEATED if repeated else kinds.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=int(number), label=label)
            if kind in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, kind
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Event"))
