"""What `up` tells its gateway. It gives no settings as variables, since those never reload."""

import os
from pathlib import Path

from fleetcrew.settings.schema import Settings, Token

# Holds the file of the token that `up` made, or nothing. It is no part of the public surface.
VARIABLE = "_FLEETCREW_UP"


def is_our_parent() -> bool:
    """Such a gateway takes the fleet from the kubeconfig where the settings have no `clusters`."""
    return VARIABLE in os.environ


def with_made_token(settings: Settings) -> Settings:
    if (made := os.environ.get(VARIABLE)) and not (settings.tokens or settings.admin_token):
        token = Token.model_construct(name="admin", token_file=Path(made), scopes=["write"])
        return settings.model_copy(update={"tokens": [token]})
    return settings
