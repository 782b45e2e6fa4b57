"""A catalog's file, whether a flag or the settings name it: JSON, YAML or CSV."""

from pathlib import Path
from typing import Any

from fleetcrew.documents import files
from fleetcrew.errors import invalid, within
from fleetcrew.settings import Settings


def read(path: Path, settings: Settings) -> list[Any]:
    data = files.read_bytes(path)
    with within(str(path)):
        return decode(data, settings)


def decode(data: bytes, settings: Settings) -> list[Any]:
    """The content tells the format, since a pipe has no name."""
    if data.startswith(b"PK\x03\x04"):
        raise invalid("is a workbook or an archive; save the sheet as CSV")
    text = files.text_of(data)
    if _is_json_or_yaml(text):
        return files.only_list(files.decode(data, settings.document_limits), "a catalog")
    from fleetcrew.planning.catalog_csv import rows

    return rows.instance_types(text, currency=settings.currency)


def _is_json_or_yaml(text: str) -> bool:
    lines = [line for line in map(str.strip, text.splitlines()) if line and line[0] != "#"]
    if not lines or lines[0].startswith(("[", "{", "-", "%", "&", "!")):
        return True
    # A CSV's title may look like a key, but a mapping has no header below it.
    return ":" in lines[0] and all(":" in line or line[0] == "-" for line in lines[:30])
