"""The page as an HTTP answer. Its one style sheet and one script are inline, allowed by hash."""

import base64
import gzip
import hashlib
from importlib import resources

import jinja2
from fastapi import Request, Response

from fleetcrew.gateway.page import detail, selection, words
from fleetcrew.jobs.consolidate.result import HOURS_A_MONTH
from fleetcrew.kube import labels, readable, times
from fleetcrew.planning.prices import money

_STYLE, _SCRIPT = (
    (resources.files(__package__) / name).read_text("utf-8") for name in ("page.css", "page.js")
)


def _hash(source: str) -> str:
    return base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()


_POLICY = (
    "default-src 'none'",
    f"style-src 'sha256-{_hash(_STYLE)}'",
    f"script-src 'sha256-{_hash(_SCRIPT)}'",
    "connect-src 'self'",
    "img-src data:",  # the tab's icon
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Vary": "Accept-Encoding",
}

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {"style": _STYLE, "script": _SCRIPT, "build": _hash(_STYLE + _SCRIPT)}
_templates.globals |= {
    "COLUMNS": selection.COLUMNS,
    "HOURS_A_MONTH": HOURS_A_MONTH,
    "ZONE": labels.ZONE,
    "CAPACITY_TYPE": labels.CAPACITY_TYPE,
}
_templates.filters |= {
    "price": money.figure,
    "hourly": money.hourly,
    "price_note": money.note,
    "usages": detail.usages_of,
    "clipped": words.clipped,
    "counted": readable.counted,
    "some": words.some,
    "span": readable.span,
    "number": "{:,}".format,
    "rfc3339": times.rfc3339,
    "seconds": times.parse,
}


def response(request: Request, template: str, status: int, **values: object) -> Response:
    body = _templates.get_template(template).render(values).encode(errors="backslashreplace")
    headers = dict(_HEADERS)
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        body = gzip.compress(body, compresslevel=3)
        headers["Content-Encoding"] = "gzip"
    return Response(body, status, headers, "text/html")
