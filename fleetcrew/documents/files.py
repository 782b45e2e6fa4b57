"""The files that people give us: JSON or YAML, one document or many, in any Unicode encoding."""

import json
import re
from pathlib import Path
from typing import Any

from fleetcrew.documents import json_text
from fleetcrew.documents.limits import DocumentLimits
from fleetcrew.errors import JobError, invalid, within

_BLANK = re.compile(r"\s*")


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise invalid(f"cannot read {path}: {error.strerror}") from None


def read_secret(path: Path) -> str:
    data = read_bytes(path)
    with within(str(path)):
        if not (secret := text_of(data).strip()):
            raise invalid("is empty")
    return secret


def read(path: Path, limits: DocumentLimits) -> list[Any]:
    data = read_bytes(path)
    with within(str(path)):
        return decode(data, limits)


def text_of(data: bytes) -> str:
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise invalid(f"not UTF-8 or UTF-16 (byte {error.start}); save it as UTF-8") from None
    # Files that were joined keep the byte order mark of each.
    return text.replace("\n\ufeff", "\n")


def decode(data: bytes, limits: DocumentLimits) -> list[Any]:
    """Every document in the data; an empty YAML document is None."""
    text = text_of(data)
    not_json = None
    if text.lstrip().startswith(("{", "[")):
        json_text.check_nesting(text.encode(), limits)
        try:
            return _json_stream(text)
        except ValueError as error:
            not_json = error  # it may yet be YAML in flow style
    from fleetcrew.documents import yaml_text

    try:
        return yaml_text.decode_all(text, limits)
    except JobError:
        if not_json:
            raise invalid(f"not JSON or YAML: {not_json}") from None
        raise


def only_mapping(documents: list[Any], what: str) -> dict[str, Any]:
    """The one document of a file that must have one. A file without any is an empty mapping."""
    present = [document for document in documents if document is not None] or [{}]
    if len(present) > 1:
        raise invalid(f"holds {len(present)} documents; {what} must be one")
    if not isinstance(present[0], dict):
        raise invalid(f"{what} must be a mapping of keys to values")
    return present[0]


def only_list(documents: list[Any], what: str) -> list[Any]:
    present = [document for document in documents if document is not None]
    if len(present) != 1 or not isinstance(present[0], list):
        raise invalid(f"{what} must be one list")
    return present[0]


def _refuse_constant(name: str) -> None:
    raise invalid(f"{name} is not a JSON number")


def _json_stream(text: str) -> list[Any]:
    """Like kubectl, take JSON documents that simply follow each other."""
    decoder = json.JSONDecoder(parse_constant=_refuse_constant)
    documents, position = [], 0
    while (blank := _BLANK.match(text, position)) and blank.end() < len(text):
        document, position = decoder.raw_decode(text, blank.end())
        documents.append(document)
    return documents
