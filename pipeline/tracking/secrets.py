"""Keep the passwords in a tracking URI out of every message and link."""

import re
from urllib.parse import quote, quote_plus, unquote, unquote_plus

# In a query, or among the options of a database's connection string.
SECRET_OPTION = re.compile(r"(?i)(?:pass\w*|pwd|secret|token|key)(?:=|%3D)((?:(?!%3B)[^&;])+)")


def hidden(text: str, uri: str) -> str:
    """The text, with *** for each secret of this URI, however a library has spelt it."""
    credentials = uri.split("://", 1)[-1].rpartition("@")[0]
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
