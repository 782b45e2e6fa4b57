"""Who is calling, and what they may see and do."""

import base64
import contextlib
import hashlib
import hmac
import secrets
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fleetcrew.clusters.fleet import Fleet
from fleetcrew.documents import files
from fleetcrew.errors import JobError, invalid, quoted, within
from fleetcrew.jobs.request import AcrossRequest
from fleetcrew.queue.job import Job
from fleetcrew.runs.kinds import Kind
from fleetcrew.settings import Scope, Settings


@dataclass(frozen=True)
class Caller:
    name: str
    scopes: frozenset[Scope]
    clusters: frozenset[str] | None
    """None for all."""
    fleet: Fleet
    """The clusters that this caller sees."""

    credential: str = "token"

    @property
    def sender(self) -> str:
        return f"{self.credential}:{self.name}"

    def require(self, scope: Scope, *alternatives: Scope) -> None:
        if not self.scopes & {scope, *alternatives, "write"}:
            raise JobError(f"the token {self.name!r} lacks the scope {scope}", "Forbidden")

    def sees_cluster(self, name: str) -> bool:
        return self.clusters is None or name in self.clusters

    def require_cluster(self, name: str) -> None:
        # The same answer whether or not the cluster exists.
        if not self.sees_cluster(name):
            message = f"cluster: the {self.credential} {self.name!r} is not for {quoted(name)}"
            raise JobError(message, "Forbidden")

    def require_say_over(self, job: Job) -> None:
        if job.sender != self.sender and "write" not in self.scopes:
            message = f"the token {self.name!r} did not send this job, and lacks the scope write"
            raise JobError(message, "Forbidden")

    def sees(self, job: Job) -> bool:
        if self.clusters is None:
            return True
        if job.cluster and not job.shows_other_clusters:
            return job.cluster in self.clusters
        return job.sender == self.sender and job.cluster in (None, *self.clusters)

    def narrowed(self, kind: Kind[Any], fields: dict[str, Any]) -> dict[str, Any]:
        """A request that reads no other cluster than this caller's, whatever its defaults say."""
        if self.clusters is None or not issubclass(kind.request, AcrossRequest):
            return fields
        if not isinstance(asked := fields.get("within"), list):
            asked = sorted(self.clusters)
        return fields | {"within": [name for name in sorted(self.clusters) if name in asked]}


def _digest(secret: str) -> bytes:
    """Compared in place of the secret, so that not even its length shows in the timing."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()


class Tokens:
    """A secret that cannot be used is valid for nobody, and `problems` says why."""

    def __init__(
        self, settings: Settings, read_secret: Callable[[Path], str] = files.read_secret
    ) -> None:
        self.problems: list[str] = []
        # Not the kubeconfig's contexts: a gateway reads no cluster credentials.
        self._fleet = Fleet(settings.clusters or [])
        self.grafana = Caller("grafana", frozenset(["trigger"]), None, self._fleet)
        """Whoever signs with `grafana_secret`."""
        self.grafana_secret: bytes | None = None
        if secret_file := settings.grafana_hmac_secret_file:
            self.grafana_secret = secrets.token_bytes()  # None would ask for no signature
            with self._noting_problems("grafanaHmacSecretFile"):
                self.grafana_secret = read_secret(secret_file).encode()
        self._callers: dict[bytes, Caller] = {}
        self._ambiguous: set[bytes] = set()
        for token in settings.tokens:
            with self._noting_problems(f"tokens: {token.name}"):
                secret = read_secret(token.token_file)
                self._add(secret, token.name, token.scopes, token.clusters)
        if settings.admin_token:
            with self._noting_problems("FLEETCREW_ADMIN_TOKEN"):
                self._add(settings.admin_token.get_secret_value().strip(), "admin", ["write"], None)
        for digest in self._ambiguous:
            del self._callers[digest]

    @contextlib.contextmanager
    def _noting_problems(self, place: str) -> Iterator[None]:
        try:
            with within(place):
                yield
        except JobError as error:
            self.problems.append(error.message)

    def __len__(self) -> int:
        return len(self._callers)

    def _add(self, secret: str, name: str, scopes: list[Scope], clusters: list[str] | None) -> None:
        if not (secret and secret.isascii() and secret.isprintable()):
            raise invalid("a token is one line of printable ASCII")
        if twin := self._callers.get(_digest(secret)):
            self._ambiguous.add(_digest(secret))
            raise invalid(f"has the same secret as the token {twin.name!r}; give each its own")
        self._callers[_digest(secret)] = Caller(
            name,
            frozenset(scopes),
            None if clusters is None else frozenset(clusters),
            Fleet(c for c in self._fleet if clusters is None or c.name in clusters),
        )

    def caller(self, secret: str) -> Caller:
        presented = _digest(secret)
        found = [c for digest, c in self._callers.items() if hmac.compare_digest(digest, presented)]
        if not found:
            problem = "the token is not known" if secret else "no token was sent"
            raise JobError(f"{problem}; send one as `Authorization: Bearer TOKEN`", "Unauthorized")
        return found[0]

    def certified(self, common_name: str) -> Caller:
        """A scheduler whose client certificate names its cluster."""
        own = Fleet(cluster for cluster in self._fleet if cluster.name == common_name)
        return Caller(common_name, frozenset(), frozenset([common_name]), own, "certificate")

    def require_hook(self, scope: Scope) -> None:
        """A hook is off until some token may use it."""
        if not any(caller.scopes & {scope, "write"} for caller in self._callers.values()):
            raise JobError(f"this hook is off; add a token with the scope {scope}", "NotFound")

    def hook_caller(self, secret: str, scope: Scope) -> Caller:
        self.require_hook(scope)
        caller = self.caller(secret)
        caller.require(scope)
        return caller


def secret_in(headers: Mapping[str, str]) -> str:
    """A bearer token, or the password of Basic authentication."""
    scheme, _, credential = headers.get("Authorization", "").strip().partition(" ")
    if scheme.lower() != "basic":
        return credential.strip() if scheme.lower() == "bearer" else ""
    try:
        return base64.b64decode(credential).decode().partition(":")[2]
    except ValueError:
        return ""
