"""JSON whose depth is checked before any parser recurses into it."""

import codecs
from itertools import accumulate
from typing import Any, TypeVar

import msgspec

from fleetcrew.documents.limits import DocumentLimits
from fleetcrew.errors import invalid

T = TypeVar("T")

# Small enough that checking a large body needs no second copy of it.
_CHUNK_BYTES = 1 << 20
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[{]}"'))


def decode(data: bytes | bytearray, shape: type[T], limits: DocumentLimits) -> T:
    _check_utf8(data)
    check_nesting(data, limits)
    return parse(data, shape)


def parse(data: bytes | bytearray | msgspec.Raw, shape: type[T]) -> T:
    """For JSON that `decode` has already checked."""
    try:
        return msgspec.json.decode(data, type=shape)
    except msgspec.ValidationError as error:
        raise invalid(f"not the expected JSON: {error}") from None
    except msgspec.DecodeError as error:
        raise invalid(f"not JSON: {error}") from None


def encode(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise invalid(f"cannot be written as JSON: {error}") from None


def _check_utf8(data: bytes | bytearray) -> None:
    if data.isascii():
        return
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for start in range(0, len(data), _CHUNK_BYTES):
            decoder.decode(data[start : start + _CHUNK_BYTES], start + _CHUNK_BYTES >= len(data))
    except UnicodeDecodeError:
        raise invalid("not UTF-8; encode the JSON as UTF-8") from None


def check_nesting(data: bytes | bytearray, limits: DocumentLimits) -> None:
    if len(data) <= limits.nesting:
        return
    depth, in_string, carried = 0, False, b""
    for start in range(0, len(data), _CHUNK_BYTES):
        chunk = (carried + data[start : start + _CHUNK_BYTES]).replace(b"\\\\", b"")
        carried = b"\\" if chunk.endswith(b"\\") else b""
        marks = chunk.replace(b'\\"', b"").translate(_STEPS, _NOT_STRUCTURE)
        # Two quotes side by side hold no bracket, and leave the others in or out of strings.
        pieces = marks.replace(b'""', b"").split(b'"')
        steps = memoryview(b"".join(pieces[in_string::2])).cast("b")
        in_string ^= len(pieces) % 2 == 0
        if max(accumulate(steps, initial=depth)) > limits.nesting:
            raise limits.too_deep()
        depth += sum(steps)
