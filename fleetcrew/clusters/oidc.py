"""Refreshes the login of a kubeconfig's `auth-provider: oidc`.

The `kubernetes` package does not verify the issuer unless the kubeconfig names an authority, waits
for it without end, and goes on with the old token when it refuses.
"""

import base64
import json
import math
import ssl
from typing import Any
from urllib.parse import quote_plus, urlencode

import urllib3

from fleetcrew.clusters import proxies
from fleetcrew.clusters.failures import LoginError


def expires_at(config: dict[str, Any]) -> float:
    if not (token := config.get("id-token")):
        return 0
    try:
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        return float(claims.get("exp", math.inf))
    except (ValueError, IndexError):
        raise LoginError("the kubeconfig's id-token is not a JWT; log in again") from None


def refreshed(config: dict[str, Any], timeout_seconds: float) -> dict[str, str]:
    """Give the keys of the provider's `config` that change."""
    for key in ("idp-issuer-url", "client-id", "refresh-token"):
        if not config.get(key):
            raise LoginError(f"the OIDC login has expired and has no {key}; log in again")
    issuer = config["idp-issuer-url"].rstrip("/")
    try:
        tokens = _ask(issuer, config, timeout_seconds)
        refresh_token = tokens.get("refresh_token") or config["refresh-token"]
        return {"id-token": tokens["id_token"], "refresh-token": refresh_token}
    except urllib3.exceptions.HTTPError as error:
        cause = getattr(error, "reason", error)
        is_tls = isinstance(cause, urllib3.exceptions.SSLError)
        remedy = "; name its authority in idp-certificate-authority" if is_tls else ""
        raise LoginError(f"the OIDC issuer {issuer}: {cause}{remedy}") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise LoginError(f"the OIDC issuer {issuer} gave no id_token; log in again") from None


def _ask(issuer: str, config: dict[str, Any], timeout_seconds: float) -> Any:
    tls = _tls(config)

    def request(method: str, url: str, **options: Any) -> urllib3.BaseHTTPResponse:
        if issuer.startswith("https:") and not url.startswith("https:"):
            raise LoginError(f"the OIDC issuer {issuer} names a token endpoint without TLS")
        with proxies.pool(url, None, tls) as pool:
            once = urllib3.Retry(connect=0, read=0, other=0, redirect=3 if method == "GET" else 0)
            return pool.request(method, url, timeout=timeout_seconds, retries=once, **options)

    reply = request("GET", f"{issuer}/.well-known/openid-configuration")
    if reply.status == 200:
        endpoint = reply.json()["token_endpoint"]
        client, secret = str(config["client-id"]), str(config.get("client-secret") or "")
        grant = {"grant_type": "refresh_token", "refresh_token": config["refresh-token"]}
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        basic = urllib3.make_headers(basic_auth=f"{quote_plus(client)}:{quote_plus(secret)}")
        reply = request("POST", endpoint, body=urlencode(grant), headers=form | basic)
        if reply.status in (400, 401):  # some issuers take the client's login only in the form
            grant |= {"client_id": client} | ({"client_secret": secret} if secret else {})
            reply = request("POST", endpoint, body=urlencode(grant), headers=form)
    if reply.status != 200:
        raise LoginError(f"the OIDC issuer {issuer} answered {reply.status}; log in again")
    return reply.json()


def _tls(config: dict[str, Any]) -> ssl.SSLContext:
    if data := config.get("idp-certificate-authority-data"):
        tls = ssl.create_default_context(cadata=base64.b64decode(data).decode())
    else:
        tls = ssl.create_default_context(cafile=config.get("idp-certificate-authority") or None)
    tls.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN  # Go trusts an intermediate too
    return tls
