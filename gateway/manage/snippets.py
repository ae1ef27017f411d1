"""Reads a server as people paste it: a command, an address, or the JSON from its README."""

import re
import shlex
import shutil
from collections.abc import Sequence
from typing import Any

from policies.base.errors import PolicyError, UserError
from policies.base.json_values import Json, parse_jsonc
from policies.file.mcp_json import ROOTS, policy_table
from policies.file.model import Upstream
from policies.file.validation import build

_EXAMPLE = 'such as {"mcpServers": {"NAME": {"command": "npx", "args": ["PACKAGE"]}}}'


def from_words(name: str, words: Sequence[str]) -> dict[str, Json]:
    """The upstream that a command line or an address stands for, by its name."""
    if re.match(r"(?i)https?://", words[0]):
        if words[1:]:
            raise UserError(f'An address takes no arguments, and "{words[1]}" follows it.')
        return {name: {"url": words[0]}}
    if len(words) == 1 and not shutil.which(words[0]):  # A whole command, in quotes.
        try:
            words = shlex.split(words[0]) or words
        except ValueError as error:
            raise UserError(f"The command cannot be split into words: {error}.") from error
    return _translated({name: {"command": words[0], "args": list(words[1:])}})


def from_snippet(text: str, name: str | None) -> dict[str, Json]:
    """The upstreams in a README's JSON. `name` picks one of them, or renames the only one."""
    servers = _servers_in(_parsed(text), name)
    if name and len(servers) == 1:
        servers = dict.fromkeys([name], *servers.values())
    if name and name not in servers:
        raise UserError(f'The JSON has no server "{name}". It has: {", ".join(servers)}.')
    return _translated({name: servers[name]} if name else servers)


def with_options(
    table: Json, env: Sequence[str], headers: Sequence[str], transport: str | None
) -> Json:
    """The table with the options of `servers add` applied, checked against the policy's model."""
    if transport:
        if (transport == "stdio") == ("url" in table):
            raise UserError("--transport is stdio for a command, and http or sse for an address.")
        if (
            transport == "sse"
        ):  # The others are detected, and an older server may need the fallback.
            table = table | {"transport": transport}
    if (env and "url" in table) or (headers and "url" not in table):
        raise UserError("--env is for a command, and --header for an address.")
    for key, option, sign, given in (
        ("env", "--env", "=", env),
        ("headers", "--header", ":", headers),
    ):
        for pair in given:
            name, found, value = pair.partition(sign)
            if not found or not name.strip():
                raise UserError(f"{option} takes NAME{sign}VALUE.")
            value = value.strip() if sign == ":" else value
            table = table | {key: table.get(key, {}) | {name.strip(): value}}
    build(Upstream, table)
    return table


def _parsed(text: str) -> Any:
    """Parses JSON that may be fenced, or be only the part that goes inside the braces."""
    fenced = re.search(r"(?s)```\w*\n(.*?)```", text.replace("\r\n", "\n"))
    text = (fenced[1] if fenced else text).strip()
    try:
        return parse_jsonc(f"{{{text}\n}}" if text.startswith('"') else text)
    except (ValueError, RecursionError) as error:
        raise UserError(f"Standard input is not JSON ({error}). Paste one {_EXAMPLE}.") from error


def _servers_in(document: Any, name: str | None) -> Json:
    while isinstance(document, dict) and not _is_entry(document):
        if document and all(map(_is_entry, document.values())):
            return document
        document = next((document[key] for key in ROOTS if key in document), None)
    if not _is_entry(document):
        raise UserError(f"The JSON has no server with a command or a url. Paste one {_EXAMPLE}.")
    if not name:
        raise UserError("The JSON does not name its server. Give one: servers add NAME")
    return {name: document}


def _is_entry(value: Any) -> bool:
    keys = ("command", "url", "httpUrl", "serverUrl")
    return isinstance(value, dict) and any(isinstance(value.get(key), str | list) for key in keys)


def _translated(servers: Json) -> dict[str, Json]:
    table, notices = policy_table({"mcpServers": servers}, None)
    if notices:
        raise PolicyError(f"{' '.join(notices)} Nothing was added: take that out of the JSON.")
    upstreams: dict[str, Json] = table["upstreams"]
    return upstreams
