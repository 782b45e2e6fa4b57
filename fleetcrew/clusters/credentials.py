"""From a cluster's settings to an authenticated connection pool, by the `kubernetes` package."""

import base64
import math
import re
import ssl
import tempfile
import threading
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import urllib3
from kubernetes.client import Configuration
from kubernetes.config import incluster_config, kube_config

from fleetcrew.clusters import exec_plugin, header_deadline, kubeconfig, oidc, proxies, refreshing
from fleetcrew.clusters.failures import LoginError
from fleetcrew.errors import hint, quoted
from fleetcrew.settings import Cluster

# Token files and certificates are rotated on disk; client-go rereads them this often too.
_REREAD_SECONDS = 60
_EXPIRY_MARGIN_SECONDS = 10
_CONNECTIONS_KEPT = 16
# The package shares its temporary key files between all loaders of a process.
_key_files = threading.Lock()


@dataclass(frozen=True)
class Session:
    server: str
    pool: urllib3.PoolManager
    headers: urllib3.HTTPHeaderDict
    valid_until: float


class _Loader(kube_config.KubeConfigLoader):  # type: ignore[misc]
    def session(self, timeout_seconds: float) -> Session:
        self._timeout_seconds = timeout_seconds
        self._valid_until = time.time() + _REREAD_SECONDS
        self._load_authentication()
        if self.may_refresh and "token" not in vars(self):
            raise LoginError("the kubeconfig's auth-provider gave no token; use an exec plugin")
        configuration = Configuration()
        # Keys stay on disk only until TLS has read them; a killed worker would leave them there.
        with _key_files, tempfile.TemporaryDirectory() as self._temp_file_path:
            self._load_cluster_info()
            self._set_config(configuration)
            proxy_url = self._cluster.safe_get("proxy-url")
            return _session(configuration, proxy_url, self._impersonation(), self._valid_until)

    @property
    def may_refresh(self) -> bool:
        return bool(self._user and "auth-provider" in self._user)

    def _load_user_token(self) -> bool:
        """As in kubectl, `token` serves only while `tokenFile` gives nothing."""
        token = self._user.safe_get("token")
        if name := self._user.safe_get("tokenFile"):
            file = Path(self._get_base_path(self._user.path), name)
            try:
                token = file.read_text("utf-8-sig").strip() or token
            except OSError as error:
                if not token:
                    raise LoginError(f"the tokenFile {file}: {error.strerror}") from None
        if token:
            self.token = f"Bearer {token}"
        return bool(token)

    def _load_oid_token(self, provider: Any) -> bool:
        config = provider.value.get("config") or {}
        if oidc.expires_at(config) < time.time() + _EXPIRY_MARGIN_SECONDS:
            config.update(oidc.refreshed(config, self._timeout_seconds))
            self._config_persister()
        self.token = f"Bearer {config['id-token']}"
        self._valid_until = min(self._valid_until, oidc.expires_at(config) - _EXPIRY_MARGIN_SECONDS)
        return True

    def _load_from_exec_plugin(self) -> bool:
        user = self._user.value
        if not user.get("exec"):
            return False
        folder = Path(self._get_base_path(self._user.path))
        status = exec_plugin.run(user["exec"], self._cluster.value, folder, self._timeout_seconds)
        if token := status.get("token"):
            self.token = f"Bearer {token}"
        if certificate := status.get("clientCertificateData"):
            issued = {
                "client-certificate-data": base64.b64encode(certificate.encode()),
                "client-key-data": base64.b64encode(status["clientKeyData"].encode()),
            }
            self._user: Any = kube_config.ConfigNode("user", user | issued, self._user.path)
        self._valid_until = math.inf
        if expiry := status.get("expirationTimestamp"):
            self._valid_until = datetime.fromisoformat(expiry).timestamp() - _EXPIRY_MARGIN_SECONDS
        return True

    def _impersonation(self) -> list[tuple[str, str]]:
        """The package ignores these keys, which would give us more rights than kubectl has."""
        user = self._user.value if self._user else {}
        named = [("Impersonate-User", user.get("as")), ("Impersonate-Uid", user.get("as-uid"))]
        named += [("Impersonate-Group", group) for group in user.get("as-groups") or []]
        return [(header, value) for header, value in named if value]


class _Merger(kube_config.KubeConfigMerger):  # type: ignore[misc]
    def load_config(self, path: str) -> None:
        """Read the file as kubectl would: in any encoding, and perhaps empty."""
        config = self.config_files[path] = kubeconfig.document(Path(path))
        if self.config_merged is None:  # type: ignore[has-type]
            empty: dict[str, list[Any]] = {"clusters": [], "contexts": [], "users": []}
            self.config_merged = kube_config.ConfigNode(path, empty, path)
        for section in ("clusters", "contexts", "users"):
            self._merge(section, config.get(section) or [], path)

    def save_config(self, path: str) -> None:
        refreshing.save(Path(path), self.config_files[path])


def log_in(cluster: Cluster, timeout_seconds: float) -> Session:
    try:
        return _in_cluster() if cluster.in_cluster else _from_kubeconfig(cluster, timeout_seconds)
    except LoginError:
        raise
    except Exception as error:  # the package lets anything through that a broken file causes
        raise LoginError(f"the credentials cannot be loaded: {error}") from error


def _in_cluster() -> Session:
    configuration = Configuration()
    incluster_config.load_incluster_config(configuration, try_refresh_token=False)
    return _session(configuration, None, [], time.time() + _REREAD_SECONDS)


def _from_kubeconfig(cluster: Cluster, timeout_seconds: float) -> Session:
    known = kubeconfig.contexts(cluster.kubeconfig)
    context = cluster.context or known.current
    if not known.namespaces:
        raise LoginError("no kubeconfig with a context was found; set KUBECONFIG or `kubeconfig`")
    if context not in known.namespaces:
        advice = hint(context, known.namespaces)
        raise LoginError(f"the kubeconfig has no context {quoted(context or '')}; {advice}")
    paths = kubeconfig.paths(cluster.kubeconfig)
    if not (loader := _loader(paths, context)).may_refresh:
        return loader.session(timeout_seconds)
    with refreshing.turn_at(paths[0], timeout_seconds):
        for path in paths:  # a refresh must not save the last good version over someone's edit
            kubeconfig.read(path)
        return _loader(paths, context).session(timeout_seconds)  # it may have changed meanwhile


def _loader(paths: list[Path], context: str | None) -> _Loader:
    merger = _Merger(kube_config.ENV_KUBECONFIG_PATH_SEPARATOR.join(map(str, paths)))
    return _Loader(
        merger.config, context, config_base_path=None, config_persister=merger.save_changes
    )


def _session(
    configuration: Any,
    proxy_url: str | None,
    more_headers: list[tuple[str, str]],
    valid_until: float,
) -> Session:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not configuration.verify_ssl:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    elif configuration.ssl_ca_cert:
        tls.load_verify_locations(configuration.ssl_ca_cert)
        tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # Go trusts an intermediate too
    else:
        tls.load_default_certs()
    if configuration.cert_file:
        tls.load_cert_chain(configuration.cert_file, configuration.key_file, password="")

    headers = urllib3.HTTPHeaderDict(more_headers)
    if authorization := configuration.api_key.get("BearerToken", "").strip():
        if not (authorization.isascii() and authorization.isprintable()):
            raise LoginError("the token holds characters that no header can carry")
        headers["Authorization"] = authorization
    server = configuration.host if "://" in configuration.host else f"https://{configuration.host}"
    server = re.sub(r"(?<=://)[^/]*@", "", server)  # it is quoted in messages
    named = {"server_hostname": name} if (name := configuration.tls_server_name) else {}
    pool = proxies.pool(server, proxy_url, tls, maxsize=_CONNECTIONS_KEPT, **named)
    header_deadline.impose(pool)
    return Session(server, pool, headers, valid_until)
