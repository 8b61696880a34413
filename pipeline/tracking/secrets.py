"""Keep the passwords in a tracking URI out of every message and link."""

import re
from urllib.parse import quote, quote_plus, unquote, unquote_plus, unquote_to_bytes

SERVER_CREDENTIALS = re.compile(r"(?s)^(https?://)(.*)@")
# This matches a secret in a query, or in a database's connection string.
SECRET_OPTION = re.compile(r"(?i)(?:pass\w*|pwd|secret|token|key)(?:=|%3D)((?:(?!%3B)[^&;])+)")


def without_credentials(uri: str) -> str:
    return SERVER_CREDENTIALS.sub(r"\1", uri)


def for_client(uri: str) -> str:
    """Return the URI with its credentials escaped, so that MLflow sends them to this host only.

    MLflow's environment variables for credentials would go to every host.
    """
    match = SERVER_CREDENTIALS.match(uri)
    if match is None:
        return uri
    user, _, password = match[2].partition(":")
    return f"{match[1]}{_escape(user)}:{_escape(password)}@{uri[match.end() :]}"


def _escape(text: str) -> str:
    """Escape each UTF-8 byte as a Latin-1 character, which Requests sends as that byte."""
    return quote(unquote_to_bytes(text).decode("latin-1"), safe="")


def has_password(uri: str) -> bool:
    return ":" in _credentials(uri) or SECRET_OPTION.search(uri) is not None


def _credentials(uri: str) -> str:
    return uri.split("://", 1)[-1].rpartition("@")[0]


def hidden(text: str, uri: str) -> str:
    """Return the text with *** for each secret of this URI, however a library has escaped it."""
    credentials = _credentials(uri)
    secrets = [credentials.partition(":")[2] or credentials, *SECRET_OPTION.findall(uri)]
    # A library may take a password's @ or / for its end, and report the rest as a host or a port.
    secrets += [
        part for secret in secrets for part in re.split(r"[@/:?#\s]", secret) if len(part) > 2
    ]

    spellings = set()
    for secret in filter(None, secrets):
        for plain in (secret, unquote(secret), unquote_plus(secret)):
            spellings |= {plain, quote(plain, safe=""), quote_plus(plain)}
    for spelling in sorted(spellings, key=len, reverse=True):
        text = re.sub(re.escape(spelling), "***", text, flags=re.IGNORECASE)
    return text
