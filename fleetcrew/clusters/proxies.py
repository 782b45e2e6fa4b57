"""The way to a server, direct or through a proxy, chosen as kubectl chooses it."""

import ipaddress
import os
import ssl
from base64 import b64encode
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3
from kubernetes.client.rest import should_bypass_proxies
from urllib3.contrib.socks import SOCKSProxyManager

from fleetcrew.clusters.failures import LoginError

# Go leaves names to a SOCKS proxy, which urllib3 does only under another scheme.
_SOCKS = {"socks5": "socks5h", "socks5h": "socks5h", "socks4": "socks4", "socks4a": "socks4a"}


def pool(
    server: str, proxy_url: str | None, tls: ssl.SSLContext, **options: Any
) -> urllib3.PoolManager:
    options |= {"ssl_context": tls, "cert_reqs": tls.verify_mode}
    if not (url := proxy_url or _from_environment(server)):
        return urllib3.PoolManager(**options)
    try:
        proxy = urlsplit(url if "://" in url else f"http://{url}")
        is_valid = proxy.hostname and proxy.port != 0 and proxy.scheme in ("http", "https", *_SOCKS)
    except ValueError:  # its message can quote the password
        is_valid = False
    if not is_valid:
        source = "proxy-url" if proxy_url else "the environment's proxy"
        raise LoginError(f"{source}: expected http://, https:// or socks5://, a host and a port")
    login, _, address = proxy.netloc.rpartition("@")
    user, password = unquote(proxy.username or ""), unquote(proxy.password or "")
    if scheme := _SOCKS.get(proxy.scheme):
        return SOCKSProxyManager(f"{scheme}://{address}", user or None, password or None, **options)
    basic = b64encode(f"{user}:{password}".encode()).decode()
    return urllib3.ProxyManager(
        f"{proxy.scheme}://{address}",
        proxy_headers={"Proxy-Authorization": f"Basic {basic}"} if login else None,
        proxy_ssl_context=tls if proxy.scheme == "https" else None,
        **options,
    )


def _from_environment(server: str) -> str | None:
    target = urlsplit(server)
    if _is_loopback(target.hostname or "") or should_bypass_proxies(server, _variable("no_proxy")):
        return None
    return _variable(f"{target.scheme}_proxy")


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
