"""One user's secrets, encrypted with a key that the store never sees."""

import base64
import hashlib
import json
import os
import re
import time

from cryptography.fernet import Fernet, InvalidToken

from policies.base.errors import UserError
from store.tables import Tables

KEY_VARIABLE = "CTX_GATEWAY_KEY"
LONGEST_SECRET = 64_000
_SHORTEST_KEY = 32
_SECRET_NAME = re.compile(r"[A-Za-z_][\w-]{0,99}", re.ASCII)
_LIVE = "FROM secrets WHERE owner = :owner AND (expires IS NULL OR expires > :now)"


def seal(purpose: str, text: str) -> str:
    """Encrypt a text. Only the same `purpose` opens it, so it cannot be moved to another's row."""
    return _cipher().encrypt(json.dumps([purpose, text]).encode()).decode().rstrip("=")


def unseal(purpose: str, sealed: str, seconds: int | None = None) -> str | None:
    """Decrypt a text. None if it is forged, older than `seconds`, or from another key."""
    try:
        said, text = json.loads(_cipher().decrypt(sealed + "=" * (-len(sealed) % 4), seconds))
    except (InvalidToken, ValueError):
        return None
    return str(text) if said == purpose else None


def _cipher() -> Fernet:
    key = os.environ.get(KEY_VARIABLE, "")
    if len(key) < _SHORTEST_KEY:
        raise UserError(
            f"Users' secrets need {KEY_VARIABLE} in the gateway's environment, of at least "
            f"{_SHORTEST_KEY} characters. Make one with `openssl rand -hex 32`."
        )
    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(key)).digest()))


class Vault:
    """One user's secrets. One that the key cannot open reads as absent, and is asked for again."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables

    def secrets(self) -> dict[str, str]:
        """Those that `${user:NAME}` can name. A sign-in's name has a colon."""
        query = f"SELECT name, sealed {_LIVE} AND name NOT LIKE '%:%'"
        rows = self._tables.rows(query, now=time.time())
        opened = {name: unseal(self._purpose(name), sealed) for name, sealed in rows}
        return {name: value for name, value in opened.items() if value is not None}

    def set_secret(self, name: str, value: str | None) -> None:
        if not _SECRET_NAME.fullmatch(name):
            raise UserError("A secret's name is letters, digits, _ and -, as in GITHUB_TOKEN.")
        if value is not None and (not 0 < len(value) <= LONGEST_SECRET or "\0" in value):
            raise UserError(f"A secret is 1 to {LONGEST_SECRET:,} characters, with no NUL.")
        self._put(name, value, None)

    def get(self, name: str) -> str | None:
        query = f"SELECT sealed {_LIVE} AND name = :name"
        sealed = self._tables.value(query, now=time.time(), name=name)
        return sealed and unseal(self._purpose(name), sealed)

    def swap(self, name: str, expected: str | None, value: str | None, ttl: int | None) -> bool:
        """Compare and set, so that of two replicas only one spends a refresh token."""
        with self._tables.transaction():
            if is_expected := self.get(name) == expected:
                self._put(name, value, ttl)
        return is_expected

    def _put(self, name: str, value: str | None, ttl: int | None) -> None:
        tables, now = self._tables, time.time()
        with tables.transaction():
            stale = "DELETE FROM secrets WHERE owner = :owner AND (name = :name OR expires < :now)"
            tables.change(stale, name=name, now=now)
            if value is not None:
                tables.change(
                    "INSERT INTO secrets VALUES (:owner, :name, :sealed, :expires)",
                    name=name,
                    sealed=seal(self._purpose(name), value),
                    expires=None if ttl is None else now + ttl,
                )

    def _purpose(self, name: str) -> str:
        return f"{self._tables.owner}\n{name}"
