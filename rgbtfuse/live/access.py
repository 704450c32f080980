"""Who may see and steer the page."""

import ipaddress
import secrets
from collections.abc import Mapping
from urllib.parse import urlsplit

from rgbtfuse.core.errors import InputError

MIN_TOKEN_LENGTH = 8


def is_loopback(host: str | None) -> bool:
    """Return whether a host name or address can only mean this machine. No name is looked up."""
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def token_for(host: str, token: str | None) -> str | None:
    """Return the token that a server on `host` asks for. Beyond loopback there always is one."""
    if token and len(token) < MIN_TOKEN_LENGTH:
        raise InputError(f"The token is too easy to guess. Give at least {MIN_TOKEN_LENGTH} characters.")
    return token or (None if is_loopback(host) else secrets.token_urlsafe(16))


def refusal(headers: Mapping[str, str], offered: str, token: str | None) -> str | None:
    """Return why a request with these headers and this token is refused, or None if it is not."""
    host = headers.get("Host", "")
    foreign_origin = headers.get("Origin") not in (None, f"http://{host}", f"https://{host}")
    if foreign_origin or headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
        return "Requests from other sites are refused. Paste the address into the browser."
    if token:
        matches = secrets.compare_digest(offered.encode(errors="replace"), token.encode(errors="replace"))
        return None if matches else "The token is missing or wrong. Use the address that rgbtfuse printed."
    try:
        # A site can point its own name at 127.0.0.1, and is then of the same origin.
        local = is_loopback(urlsplit(f"//{host}").hostname)
    except ValueError:
        local = False
    return None if local else "Without a token, the page answers only to localhost."
