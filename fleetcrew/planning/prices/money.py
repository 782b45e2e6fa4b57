"""Prices as people read them: with their currency, and marked where they are estimates."""

from typing import Literal

PriceSource = Literal["catalog", "list", "rates"]

DOLLARS = "USD"
"""The currency of the public lists and of the default rates."""
UNKNOWN = "unknown"

_ORIGINS = {
    "catalog": "Prices are in {} an hour, from the catalog.",
    "list": "Prices are in {} an hour, at the cloud's list prices and without discounts.",
    "rates": "Prices are in {} an hour. A ~ marks an estimate from rates per CPU, GiB and GPU.",
}


def figure(price: float | None, source: PriceSource | None) -> str:
    """For a cell whose heading or `note` names the currency: 0.1920, ~0.1976 or unknown."""
    if price is None:
        return UNKNOWN
    digits = "<0.0001" if 0 < price < 0.00005 else f"{price:,.4f}"
    return f"~{digits}" if source == "rates" else digits


def hourly(price: float | None, source: PriceSource | None, currency: str) -> str:
    """For a sentence, after "for": 0.1920 USD an hour, or an estimated 0.1976 USD an hour."""
    if price is None:
        return f"an {UNKNOWN} price"
    estimated = "an estimated " if source == "rates" else ""
    return f"{estimated}{figure(price, None)} {currency} an hour"


def note(source: PriceSource, currency: str) -> str:
    """The line under a table of figures."""
    return _ORIGINS[source].format(currency)
