"""Masks secrets in arguments, labels, events and logs before they are written.

Payloads never pass through here: they stay exact. Every pattern takes time linear in its input,
and is compiled only for a text that holds one of its cues, since hooks pay for each millisecond.
"""

import re
from collections.abc import Iterable
from typing import Any

MASK = "[REDACTED]"

# Masking a shorter value wherever it occurs would garble ordinary words.
SHORTEST_SECRET = 4
MAX_DEPTH = 100

_SECRET_NAME = (
    r"(?:authorization|bearer|token(?!iz)|secret(?!ar)|passw(?:or)?d|passphrase|pwd|cookie"
    r"|signature|credential|(?:api|private|access|account)[-_ ]?key)"
)
_NAME_CUES = (
    "authoriz",
    "bearer",
    "token",
    "secret",
    "pass",
    "pwd",
    "cookie",
    "sig",
    "cred",
    "key",
)
_VALUE = (
    r"""(?:"(?>[^"\\\n]|\\.)*+"?|'[^'\n]*+'?|\\"(?>[^"\\\n]|\\[^"])*+(?:\\")?"""
    r"""|(?:(?:bearer|basic)\ )?[^\s"'&]++)"""
)
# Names without digits, called with such names, or with a string at which the value stops.
_CALL = r"[a-z_][A-Za-z_.]*+\((?:[A-Za-z_.(]*+(?:\)++[.,;]?|,))?"
_FUNCTION_WORDS = (
    "a an the it its this that these they we you is are was were be has have must should can"
    " cannot could will would do does not and or but if when which to of in for from with"
)
_TOKEN_SHAPES = {
    "gh": r"gh[pousr]_\w{20,}",
    "github_pat_": r"github_pat_\w{20,}",
    "glpat-": r"glpat-[\w-]{16,}",
    "sk-": r"sk-[\w-]{20,}",
    "k_": r"[sr]k_(?:live|test)_\w{10,}",
    "xox": r"xox[a-z]-[\w-]{10,}",
    "akia": r"AKIA[A-Z0-9]{16}",
    "asia": r"ASIA[A-Z0-9]{16}",
    "aiza": r"AIza[\w-]{30,}",
    "ya29.": r"ya29\.[\w.-]{20,}",
    "npm_": r"npm_[A-Za-z0-9]{30,}",
    "pypi-": r"pypi-[\w-]{40,}",
    "hf_": r"hf_[A-Za-z0-9]{30,}",
    "eyj": r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",
}

# Lower-case cues, and a pattern whose group `secret` is replaced.
_PATTERNS: tuple[tuple[tuple[str, ...], str], ...] = (
    (
        ("private key",),
        r"(?s)(?P<secret>-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*?(?:-----END [A-Z ]{1,40}-----|\Z))",
    ),
    (
        ("authorization", "cookie"),
        r"""(?i)(?:authorization|cookie):[ \t]*+(?P<secret>[^\s"'\\](?>=\\?"[^"\r\n]++"(?=[,;])"""
        r"""|[^\r\n"'\\])*+)""",
    ),
    (("://",), r"://[^\s/:@]*+:(?P<secret>[^\s/]+)@"),
    (("bearer",), r"(?i)\bbearer +(?P<secret>(?=[a-z]*+[\d_.~+/=-]\S)[\w.~+/=-]{8,})"),
    (("-u",), r"""\s(?:-u|--user)[ =]?["']?[\w.@-]*+:(?!\d++\s)(?P<secret>[^\s"']+)"""),
    (("sig=", "key="), r"""(?i)[?&](?:sig|key)=(?P<secret>[^\s&"']+)"""),
    (
        _NAME_CUES,
        rf"""(?i)(?P<name>{_SECRET_NAME}[\w-]{{0,40}}+)\\?["']?"""
        rf"(?P<joint>[ \t]{{0,8}}(?::=|=>|=(?!=)|:(?!:))[ \t]{{0,8}})(?P<secret>{_VALUE})",
    ),
    (
        ("--",),
        rf"(?i)(?<![\w-])--[a-z-]{{0,30}}?(?P<name>{_SECRET_NAME}[\w-]{{0,40}}+) +(?!-)"
        rf"(?P<secret>{_VALUE})",
    ),
    *(((cue,), rf"(?a)(?<![\w-])(?P<secret>{shape})") for cue, shape in _TOKEN_SHAPES.items()),
)
_CUES = {cue for cues, _ in _PATTERNS for cue in cues}


def mask_text(text: str, secrets: Iterable[str] = ()) -> str:
    """Replace the given values, and whatever looks like a credential, with `MASK`."""
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, MASK)
    present = set(filter(text.lower().__contains__, _CUES))
    for cues, pattern in _PATTERNS if present else ():
        if not present.isdisjoint(cues):
            text = re.sub(pattern, _mask_match, text)
    return text


def mask_value(value: Any, secrets: Iterable[str] = ()) -> Any:
    """Copy a JSON value, masking its strings and everything under a key that names a secret."""
    return _mask_nested(value, tuple(secrets), MAX_DEPTH)


def names_secret(name: str) -> bool:
    """Whether a key, header or variable of this name is likely to hold a credential."""
    lowered = name.lower()
    return (
        any(cue in lowered for cue in _NAME_CUES) and re.search(_SECRET_NAME, lowered) is not None
    )


def _mask_match(match: re.Match[str]) -> str:
    """The match with its secret masked, unless that is really a count, a call or prose."""
    secret = match["secret"]
    if _counts_tokens(match.groupdict().get("name", ""), secret.rstrip(",;)}")):
        return match[0]
    if "joint" in match.re.groupindex and (_is_call(match) or _is_prose(match)):
        return match[0]
    quote = next((mark for mark in ('"', "'", '\\"') if secret.startswith(mark)), "")
    before = match.string[match.start() : match.start("secret")]
    after = match.string[match.end("secret") : match.end()]
    return f"{before}{quote}{MASK}{quote}{after}"


def _is_call(match: re.Match[str]) -> bool:
    """Whether the value is a call, as in `token = next(lexer)`.

    People put brackets in passwords, so those need more proof.
    """
    value = match["secret"]
    if "(" not in value or not match["joint"].endswith(" ") or not re.fullmatch(_CALL, value):
        return False
    if "pass" not in match["name"].lower() and "pwd" not in match["name"].lower():
        return True
    called = value.partition("(")[0]
    return "=" in match["joint"] and (called in ("input", "getpass") or not called.isalpha())


def _is_prose(match: re.Match[str]) -> bool:
    """Whether the value begins a sentence, as in "the password: must be long".

    A passphrase may itself be a sentence, so it never does.
    """
    following = match.string[match.end() : match.end() + 2]
    return (
        match["joint"] == ": "
        and match["secret"] in _FUNCTION_WORDS.split()
        and following[:1] == " "
        and following[1:].isalpha()
        and "phrase" not in match["name"].lower()
    )


def _counts_tokens(name: str, value: object) -> bool:
    """Whether this is a count, such as `max_tokens=4096`."""
    return "tokens" in name.lower() and isinstance(value, int | str) and str(value).isdigit()


def _mask_nested(value: Any, secrets: tuple[str, ...], depth_left: int) -> Any:
    if isinstance(value, str):
        return mask_text(value, secrets)
    if not isinstance(value, dict | list | tuple):
        return value
    if not depth_left:
        return MASK
    if isinstance(value, dict):
        return {
            mask_text(str(key), secrets): MASK
            if _holds_secret(value, key)
            else _mask_nested(item, secrets, depth_left - 1)
            for key, item in value.items()
        }
    return [
        MASK if _is_secret_flag(previous) else _mask_nested(item, secrets, depth_left - 1)
        for previous, item in zip([None, *value], value, strict=False)
    ]


def _holds_secret(fields: dict[Any, Any], key: Any) -> bool:
    item = fields[key]
    if item is None or isinstance(item, bool):
        return False
    # Headers and variables often come as {"name": "Authorization", "value": ...}.
    name = fields.get("name", fields.get("key")) if key == "value" else key
    return isinstance(name, str) and names_secret(name) and not _counts_tokens(name, item)


def _is_secret_flag(item: Any) -> bool:
    return isinstance(item, str) and item[:2] == "--" and "=" not in item and names_secret(item)
