"""Masks secrets in arguments, labels, events and logs before they are written.

Payloads never pass through here: they stay exact. Every pattern takes time linear in its input,
and is compiled only for a text that holds one of its cues, since hooks pay for each millisecond.
"""

import json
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
_NAME_CUES = "authoriz bearer token secret pass pwd cookie sig cred key"
# These say less, so they count only in the name of a variable or header that is known to be one.
_SECRET_VARIABLE = rf"{_SECRET_NAME}|key(?![a-z]{{3}})|auth(?!or)|dsn|\bpat\b"
# A name that ends in one of these tells something about a secret, as `TOKEN_URL` does.
_PROPERTIES = (
    "url uri endpoint host hostname port issuer audience realm region scope"
    " file filename path dir directory folder location sock socket helper"
    " name username field label prefix suffix type kind mode method scheme format encoding"
    " algorithm alg version policy pattern regex strategy source command cmd"
    " length len size count limit budget usage min max threshold attempts retries rounds cost"
    " expiry expires expiration ttl timeout lifetime age interval at ms seconds minutes hours days"
    " enabled disabled required secure samesite"
)
# These may also say whose secret it is, as in `PASSWORD_EMAIL`.
_OWNERS = "server domain email store backend provider"
# Names in which the word means something that opens nothing.
_OTHER_SENSES = (
    r"\b(?:(?:sort|partition|primary|foreign|cache|project|public) key|(?:bos|eos|pad|unk) token"
    r"|auth user)$"
)
_AMOUNT_NAME = r"\b(?:max|min|num|per|total)\b|tokens"
_AMOUNT = r"-?\d[\d_,.]{0,14}(?:e-?\d+| ?[a-zA-Z]{1,2}| ?(?:second|minute|hour|day)s?)?"
_SWITCHES = ("true", "false", "null", "none", "enabled", "disabled", "required", "optional")
_PATH = r"(?:~|\.\.?|/[A-Z]?[a-z._-]++)/[\w./ @-]*+|[A-Za-z]:[\\/].*"
_HOST = r"(?:\.?(?>[a-z\d-]++\.)++[a-z]{2,12}|localhost|\d++(?:\.\d++){3})(?::\d++)?"
_RANDOM = r"(?i:(?<![a-z\d])(?=[a-z]*+\d)(?=\d*+[a-z])[a-z\d]{20})"
# A short value of this form may turn up by chance inside a number, a host name or a word.
_WORDLIKE = r"(?>(?:[A-Z]?[a-z]++|[A-Z]++)[ ._-]?)*+[\d.]*+"
# What ends in a letter or digit but is no part of the next word: a colour code, an escape, `-p`.
_ESCAPE = (
    r"(?:\[[\d;]*+[A-Za-z]|\x1b\(B|\\[a-z]|\\(?:u[\dA-Fa-f]{2}|x)[\dA-Fa-f]{2}|\\[0-7]{3}"
    r"|%(?:25)?[\dA-Fa-f]{2}|(?<![\w-])-[A-Za-z])\Z"
)
_ESCAPE_CHARACTERS = 40
_WORD_START = r"(?:(?<![\w-])|\[[\d;]*+[mK]|\\[nrt]|%[\dA-F]{2})"

# A name, and what joins it to its value in an assignment or after an option.
_LABEL = (
    r"(?i)(?<![\w-])(?P<name>(?:[\w-]*?(?:api|private|access|account) (?=key))?[\w-]++)"
    r"""(?:\\?["']?(?P<joint>[ \t]{0,8}(?::=|=>|=(?!=)|:(?!:))[ \t]{0,8})| ++(?!-))"""
)
# A value is judged by its start, or a chain of harmless settings would take quadratic time.
_JUDGED_CHARACTERS = 300
_VALUE = (
    r"""(?:"(?>[^"\\\n]|\\.)*+"?|'[^'\n]*+'?|\\"(?>[^"\\\n]|\\[^"])*+(?:\\")?"""
    r"""|(?i:(?:bearer|basic)\ )?[^\s"'&]++)"""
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
    "sk-": r"sk-(?=[\w-]{0,60}?(?:[A-Z]|[a-z\d]{12}))[\w-]{20,}",
    "k_": r"[sr]k_(?:live|test)_\w{10,}",
    "xox": r"xox[a-z]-[\w-]{10,}",
    "akia": r"AKIA[A-Z0-9]{16}(?![A-Z0-9])",
    "asia": r"ASIA[A-Z0-9]{16}(?![A-Z0-9])",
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
    (("://",), r"""://[^\s/:@"]*+:(?!\d++\\?")(?P<secret>[^\s/]+)@"""),
    (("bearer",), r"(?i)\bbearer +(?P<secret>(?=[a-z]*+[\d_.~+/=-]\S)[\w.~+/=-]{8,})"),
    (
        ("-u",),
        r"""\s(?:-u|--user)[ =]?["']?(?!\d++:\d++(?![^\s"']))"""
        r"""[\w.@-]*+:(?!\d++\s)(?P<secret>[^\s"']+)""",
    ),
    (("sig=", "key="), r"""(?i)[?&](?:sig|key)=(?P<secret>[^\s&"']+)"""),
    *(((cue,), rf"(?a){_WORD_START}(?P<secret>{shape})") for cue, shape in _TOKEN_SHAPES.items()),
)
_CUES = {*_NAME_CUES.split(), *(cue for cues, _ in _PATTERNS for cue in cues)}


def mask_text(text: str, secrets: Iterable[str] = ()) -> str:
    """Replace the given values, and whatever looks like a credential, with `MASK`."""
    text = mask_known(text, secrets)
    present = set(filter(text.lower().__contains__, _CUES))
    for cues, pattern in _PATTERNS if present else ():
        if not present.isdisjoint(cues):
            text = re.sub(pattern, _mask_match, text)
    return text if present.isdisjoint(_NAME_CUES.split()) else _mask_settings(text)


def mask_known(text: str, secrets: Iterable[str]) -> str:
    """Replace the given values with `MASK`, except where one is only part of a longer word."""
    spellings = {
        spelling
        for secret in secrets
        if len(secret) >= SHORTEST_SECRET
        for spelling in (secret, json.dumps(secret)[1:-1])
    }
    # Longest first, so that one that contains another is masked whole.
    for secret in sorted(filter(text.__contains__, spellings), key=lambda s: (-len(s), s)):
        if len(secret) < 8 or (len(secret) < 16 and re.fullmatch(_WORDLIKE, secret)):
            text = re.sub(re.escape(secret), _mask_whole_word, text)
        else:
            text = text.replace(secret, MASK)
    return text


def mask_value(value: Any, secrets: Iterable[str] = ()) -> Any:
    """Copy a JSON value, masking its strings and everything under a key that names a secret."""
    return _mask_nested(value, tuple(secrets), MAX_DEPTH)


def names_secret(name: str) -> bool:
    """Whether a name mentions a credential. `holds_credential` says whether its value is one."""
    lowered = name.lower()
    has_cue = any(cue in lowered for cue in _NAME_CUES.split())
    return has_cue and re.search(_SECRET_NAME, lowered) is not None


def holds_credential(name: str, value: str) -> bool:
    """Whether a variable, header or field holds a credential, rather than a fact about one.

    The name's last word decides: `API_TOKEN` does, and `TOKEN_URL` does not. Where that word is
    unknown, as in `TOKEN_STAGING`, the value counts unless it is plainly something else.
    """
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()
    mentions = list(re.finditer(_SECRET_VARIABLE, words))
    if not (mentions or names_secret(name)) or value.lower() in _SWITCHES:
        return False
    is_password = re.search("passw|passphrase", words)
    is_amount, is_path = re.fullmatch(_AMOUNT, value), re.fullmatch(_PATH, value)
    is_address = "://" in value or re.fullmatch(rf"(?:[\w.+-]++@)?{_HOST}", value)
    last = "" if " for " in words else words.rpartition(" ")[2]
    is_fact = (
        last in _PROPERTIES.split()
        or (last in _OWNERS.split() and (is_address or re.fullmatch("[a-z_-]*", value)))
        or (is_amount and not is_password and re.search(_AMOUNT_NAME, words))
        or re.search(_OTHER_SENSES, words)
    )
    if is_fact:
        return not is_path and _carries_credential(value)
    if is_password:
        return True
    if not mentions or words[mentions[-1].end() :] in ("", "s") or "pwd" in words:
        return not is_path
    return _carries_credential(value) if is_address else not (is_amount or is_path)


def _carries_credential(value: str) -> bool:
    """Whether a value has a password, a secret parameter or a random run outside its host name."""
    beyond_host = re.sub(rf"^(?:\w++://)?{_HOST}(?![^/?])", "", value)
    return bool(
        re.search(rf"://[^/@:]*+:[^/@]++@|{_RANDOM}", beyond_host)
        or any(map(names_secret, re.findall(r"[?&;]([\w-]++)=", beyond_host)))
    )


def _mask_match(match: re.Match[str]) -> str:
    before = match.string[match.start() : match.start("secret")]
    return before + MASK + match.string[match.end("secret") : match.end()]


def _mask_whole_word(match: re.Match[str]) -> str:
    """`MASK`, or the match itself if a word, a number or a host name goes on at either end."""
    secret, text = match[0], match.string
    before = text[max(0, match.start() - _ESCAPE_CHARACTERS) : match.start()]
    after = text[match.end() : match.end() + 2]
    # Letters with digits are rare enough to be the secret even in `dump-hunter22.sql`.
    joiner = "[._-]?" if secret.isdigit() or not re.search(r"\d", secret) else ""
    # Only alphabets that put spaces between words can show that a word goes on.
    letter = r"[\dA-Za-zÀ-ӿ]"
    extends_left = re.search(rf"{letter}{joiner}\Z", before) and not re.search(_ESCAPE, before)
    extends_right = re.match(joiner + letter, after)
    is_part = (secret[0].isalnum() and extends_left) or (secret[-1].isalnum() and extends_right)
    return secret if is_part else MASK


def _mask_settings(text: str) -> str:
    """Mask the credentials in `name = value` and `--name value`."""
    parts, copied = [], 0
    value_pattern = re.compile(_VALUE)
    for label in re.finditer(_LABEL, text):
        is_setting = label["joint"] or label["name"].startswith("--")
        if not is_setting or label.end() < copied or not names_secret(label["name"]):
            continue
        start = value_pattern.match(text, label.end(), label.end() + _JUDGED_CHARACTERS)
        if start and _sets_credential(label["name"], label["joint"] or "", start):
            value = value_pattern.match(text, label.end()) or start
            quote = next((mark for mark in ('"', "'", '\\"') if value[0].startswith(mark)), "")
            parts += [text[copied : label.end()], quote, MASK, quote]
            copied = value.end()
    return "".join(parts) + text[copied:]


def _sets_credential(name: str, joint: str, value: re.Match[str]) -> bool:
    """Whether what follows a secret's name is its value, and not code, prose or a plain fact."""
    if _is_call(name, joint, value[0]) or _is_prose(name, joint, value):
        return False
    is_quoted = value[0].startswith(('"', "'", '\\"'))
    bare = value[0].strip("\\\"'") if is_quoted else re.split(r"[,;)}\]]", value[0])[0]
    return holds_credential(name, bare)


def _is_call(name: str, joint: str, value: str) -> bool:
    """Whether the value is a call, as in `token = next(lexer)`.

    People put brackets in passwords, so those need more proof.
    """
    if "(" not in value or not joint.endswith(" ") or not re.fullmatch(_CALL, value):
        return False
    if "pass" not in name.lower() and "pwd" not in name.lower():
        return True
    called = value.partition("(")[0]
    return "=" in joint and (called in ("input", "getpass") or not called.isalpha())


def _is_prose(name: str, joint: str, value: re.Match[str]) -> bool:
    """Whether the value begins a sentence, as in "the password: must be long".

    A passphrase may itself be a sentence, so it never does.
    """
    following = value.string[value.end() : value.end() + 2]
    return (
        joint == ": "
        and value[0] in _FUNCTION_WORDS.split()
        and following[:1] == " "
        and following[1:].isalpha()
        and "phrase" not in name.lower()
    )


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
        MASK
        if _follows_secret_flag(previous, item)
        else _mask_nested(item, secrets, depth_left - 1)
        for previous, item in zip([None, *value], value, strict=False)
    ]


def _holds_secret(fields: dict[Any, Any], key: Any) -> bool:
    item = fields[key]
    if item is None or isinstance(item, bool):
        return False
    # Headers and variables often come as {"name": "Authorization", "value": ...}.
    name = fields.get("name", fields.get("key")) if key == "value" else key
    return isinstance(name, str) and _is_credential_field(name, item)


def _follows_secret_flag(flag: Any, item: Any) -> bool:
    is_flag = isinstance(flag, str) and flag.startswith("--") and "=" not in flag
    return is_flag and _is_credential_field(flag, item)


def _is_credential_field(name: str, item: Any) -> bool:
    value = str(item) if isinstance(item, str | int | float) else ""
    return names_secret(name) and holds_credential(name, value)
