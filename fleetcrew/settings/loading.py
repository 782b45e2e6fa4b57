import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fleetcrew import validation
from fleetcrew.documents import files
from fleetcrew.documents.limits import DocumentLimits
from fleetcrew.errors import JobError, within
from fleetcrew.settings.schema import Settings

CONFIG_VARIABLE = "FLEETCREW_CONFIG"


def config_path() -> Path | None:
    """Never a file that was merely found: settings name kubeconfigs, and those run programs."""
    named = os.environ.get(CONFIG_VARIABLE)
    return Path(named).expanduser() if named else None


def load(path: Path | None, environment: Mapping[str, str] = os.environ) -> Settings:
    settings = _from_file(path) if path else validation.parse(Settings, {})
    # A variable that names no setting is ignored: Kubernetes sets FLEETCREW_PORT and the like
    # beside any Service called fleetcrew.
    overrides = {}
    for name, field in Settings.model_fields.items():
        variable = f"FLEETCREW_{name.upper()}"
        if text := environment.get(variable):
            with within(variable):
                overrides[name] = getattr(_from_variable(field.alias or name, text), name)
    return settings.model_copy(update=overrides)


def _from_file(path: Path) -> Settings:
    documents = files.read(path, DocumentLimits())
    with within(str(path)):
        given = files.only_mapping(documents, "the settings")
        return validation.parse(Settings, given, context=path.parent)


def _from_variable(key: str, text: str) -> Settings:
    """A variable is its text where the setting takes text, and YAML or JSON otherwise."""
    try:
        return validation.parse(Settings, {key: text})
    except JobError:
        value = _as_yaml(text)
        if isinstance(value, str | None):
            raise
    return validation.parse(Settings, {key: value})


def _as_yaml(text: str) -> Any:
    try:
        return next(iter(files.decode(os.fsencode(text), DocumentLimits())), None)
    except JobError:
        return None
