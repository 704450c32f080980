"""Stream addresses, and keeping their passwords out of sight."""

import re
from collections.abc import Sequence

from rgbtfuse.core.errors import InputError

# One slash counts, since `Path` collapses the two; so does a password with no scheme before it.
# A drive letter is neither.
_URL = re.compile(r"[a-z][a-z0-9+.-]+:/|(?![a-z]:[/\\])[^/\\:]+:.*@", re.IGNORECASE)


def is_url(source: object) -> bool:
    """Return whether `source` is meant as a network address, well formed or not."""
    return bool(_URL.match(str(source).strip()))


def redact(url: object) -> str:
    """Return an address without its user, password and parameters. Anything else is returned as text.

    The address is not parsed, because passwords are often pasted in with ``/``, ``#`` or ``@`` unescaped.
    """
    if not is_url(url):
        return str(url)
    scheme = re.match(r"(?:[a-z]+:/+)?", address := str(url).strip(), re.IGNORECASE)
    assert scheme
    secret, at, place = address[scheme.end() :].rpartition("@")
    if re.search("[?=]", secret):  # the @ may lie inside a parameter, and then no later part is safe
        return f"{scheme[0]}***"
    return scheme[0] + ("***@" if at else "") + re.sub(r"([?=#;]).*", r"\1***", place, flags=re.DOTALL)


def checked_url(url: str, schemes: Sequence[str]) -> str:
    """Return an address as FFmpeg wants it. Refuse one that it would take for another host than was meant."""
    scheme, separator, rest = url.strip().partition("://")
    if not separator or scheme.lower() not in schemes:
        raise InputError(f"{redact(url)} must start with {':// or '.join(schemes)}://.")
    if re.match(r"[^/@\[]*:(?![0-9]+/)[^@]*[/?#][^@]*@", rest):
        raise InputError(f"In the password of {redact(url)}, write / as %2F, ? as %3F and # as %23.")
    return f"{scheme.lower()}://{rest}"
