"""Which of a client's servers can move into the policy, and as what."""

import re
from typing import Any

from gateway.clients.model import Client
from gateway.editing.settings import same, value_at
from gateway.install.entry import argv_of
from policies.base.errors import PolicyError, UserError
from policies.base.json_values import Json
from policies.file.client_entry import Untranslatable, translate
from policies.file.model import Upstream
from policies.file.validation import build

_REFERENCE = r"\$\{(?:env:)?(\w+)(?::-\$(?:\1|\{\1\}))?\}"


class Immovable(UserError):
    """Why a server stays in the client."""


def is_switched_off(entry: Any) -> bool:
    return value_at(entry, ("enabled",)) is False or value_at(entry, ("disabled",)) is True


def to_upstream(client: Client, entry: Any) -> Json:
    if not isinstance(entry, dict):
        raise Immovable("its entry is not a table of settings")
    if is_switched_off(entry):
        raise Immovable("it is switched off")
    if re.search(r"gateway(\.exe)? serve\b", " ".join(argv_of(entry))):
        raise Immovable("it is a gateway itself")
    try:
        table, unknown = translate(entry, client.dialect)
        if unknown:
            raise Immovable(f'the policy has no equivalent of its "{unknown[0]}" setting')
        table.pop("enabled", None)
        build(Upstream, table)
    except Untranslatable as reason:
        raise Immovable(str(reason)) from reason
    except PolicyError as error:
        raise Immovable(f"its entry is malformed ({str(error).rstrip('.')})") from error
    if bool(table.get("command")) == bool(table.get("url")):
        raise Immovable("it needs either a command or a URL, as an extension's server has neither")
    if "url" in table and not re.match(r"(?i)https?://|\$\{", table["url"]):
        raise Immovable("its URL is not an HTTP one")
    return table


def alike(one: Any, other: Any) -> bool:
    """Whether two upstreams differ only by the habits of the clients that they came from."""
    return same(_without_habits(one), _without_habits(other))


def for_both(present: Json, table: Json) -> Json:
    """`present`, inheriting also what `table` does."""
    inherited = [each.get("inherit_env") or [] for each in (present, table)]
    widest = True in inherited or list(dict.fromkeys(inherited[0] + inherited[1]))
    return table | present | ({"inherit_env": widest} if widest else {})


def _without_habits(value: Any) -> Any:
    if isinstance(value, dict):
        habits = ("inherit_env", "if_unset", "lazy")
        return {key: _without_habits(item) for key, item in value.items() if key not in habits}
    if isinstance(value, list):
        return list(map(_without_habits, value))
    return re.sub(_REFERENCE, r"${\1}", value) if isinstance(value, str) else value
