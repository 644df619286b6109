"""Writes event files by hand, for what no real writer does on request."""

import struct

import google_crc32c


def _checksum(data):
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def record(message):
    length = struct.pack("<Q", len(message))
    return length + _checksum(length) + message + _checksum(message)


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(key, content):
    return key + _varint(len(content)) + content


def events(points, tag="loss", at=0.0):
    """A record for each pair of step and value."""
    start, named = b"\x09" + struct.pack("<d", at) + b"\x10", _field(b"\x0a", tag.encode()) + b"\x15"
    return b"".join(
        record(start + _varint(step) + _field(b"\x2a", _field(b"\x0a", named + struct.pack("<f", value))))
        for step, value in points
    )
