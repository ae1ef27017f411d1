"""Shortens descriptions by dropping whole sentences. What is kept is never reworded.

A sentence stays if it says what the tool is for, warns, or tells how to write a value.
"""

import re

from gateway.catalog.words import stems

# Past this many characters, further sentences on usage go. Warnings have an allowance of their own.
USAGE_ALLOWANCE = 240
WARNING_ALLOWANCE = 400

_WARNING = re.compile(
    r"\b(warn(ing|s)?(?=[:!])|caution|careful|danger|unsafe|destruct|irreversib|permanent"
    r"|cannot be (undone|re)|can't be undone|overwrit|deprecated|never\b|do not\b|don't\b|must\b"
    r"|billed|charged|costs?\b|not both|mutually exclusive|only one of|at least one of)"
    r"|\b(?-i:IMPORTANT|CRITICAL|WARNING)\b",
    re.IGNORECASE,
)
_USAGE = re.compile(
    r"\b(format(ted)?\b|syntax|ISO[ -]?\d|RFC ?\d|YYYY|UTC|epoch|base64|regex|glob\b|(comma|space)-"
    r"|(milli|micro|nano)?seconds|minutes|hours|days|ms\b|[kmg]i?b\b|bytes|pixels|px\b|percent"
    r"|meters|cents|degrees|(\d|zero|one)-(based|indexed)|case-(in)?sensitive|absolute|relative"
    r"|one of|either\b|(valid|allowed|possible|supported|accepted) \w+( are|:)|options:"
    r"|at (most|least)|(max|min)(imum)?\b|up to \d|between \d|requires?\b|required (if|when|for|un)"
    r"|ignored|only (valid|used|applies|when|if)|before (calling|using)|(call|use) \S+ first)",
    re.IGNORECASE,
)
# These matter on a parameter, where they show how to write the value or what omitting it does.
_VALUE = re.compile(
    r"\b(e\.g\.|examples?\b|such as|default|omit|if not\b|empty|true\b|false\b)|['\"`]\S+['\"`]",
    re.IGNORECASE,
)
_HEADING = re.compile(r"[\s#*<]*([A-Za-z][\w /]{1,30}?)[*>]*(:|(?<=>)|(?<=\w)$)[\s*]*")
_ARGUMENT_HEADINGS = re.compile(r"arg(ument)?s|param(eter)?s|inputs?", re.IGNORECASE)
_IDLE_HEADINGS = re.compile(
    r"returns?|raises|yields|(error )?responses?|errors|outputs?|(\w+ )?examples?( \w+)?|see also",
    re.IGNORECASE,
)
_ARGUMENT = re.compile(r"[\s*-]*`?(\w+)`?(?: \([^)]*\))?: *(.*)")
_ITEM = re.compile(r"\s*([-*•]|\d+[.)])\s")
_SENTENCE_END = re.compile(
    r"(?<!e\.g\.)(?<!i\.e\.)(?<!etc\.)(?<!vs\.)(?<!\b\d\.)(?<=[.!?]) +(?=[A-Z*\[`])|(?<=[。！？])"
)
_LINK = re.compile(r"\[([^\[\]]+)\]\((?:https?|ref):[^()\s]*\)")
_DEFAULT = re.compile(
    r"[ ,]*\(defaults?(?::| to| is)? *[^\s()]+\)|^defaults?(?::| to| is| value is) *\S+$",
    re.IGNORECASE,
)
_FILLER = frozenset(
    stems(
        "optional required parameter argument value name id identifier unique string number "
        "integer boolean array list object text specified specific given target whether use used "
        "get retrieve fetch return new existing set provide filter result"
    )
)


def summary(description: str) -> str:
    """The first sentence."""
    return next(iter(_sentences(description.splitlines())), "")


def trim_tool(description: str, parameters: frozenset[str]) -> tuple[str, dict[str, str]]:
    """The short description, and what a docstring's `Args:` section says of each parameter."""
    lines, documented = _split_docstring(description, parameters)
    sentences = _sentences(lines)
    return (_select(sentences, _USAGE) if sentences else summary(description)), documented


def trim_parameter(description: str, known: frozenset[str], shows_default: bool) -> str:
    """The short description; empty if it only repeats `known`, the stems of the names around it."""
    sentences = _sentences(description.splitlines())
    if shows_default:
        sentences = [rest for sentence in sentences if (rest := _DEFAULT.sub("", sentence))]
    text = _select(sentences, _USAGE, _VALUE)
    restates = text.isascii() and all(stem in known or stem in _FILLER for stem in stems(text))
    return "" if restates and not _USAGE.search(text) else text


def _select(sentences: list[str], *useful: re.Pattern[str]) -> str:
    kept = sentences[:1]
    warnings = 0
    usage = sum(map(len, kept))
    for sentence in sentences[1:]:
        if warnings < WARNING_ALLOWANCE and _WARNING.search(sentence):
            warnings += len(sentence)
            kept.append(sentence)
        elif usage < USAGE_ALLOWANCE and any(pattern.search(sentence) for pattern in useful):
            usage += len(sentence)
            kept.append(sentence)
    return " ".join(kept)


def _sentences(lines: list[str]) -> list[str]:
    """Sentences of unwrapped paragraphs. A list stays with the line that introduces it."""
    paragraphs: list[str] = []
    wrapped = listing = False
    for raw in lines:
        line = " ".join(_LINK.sub(r"\1", raw).split())
        item = bool(_ITEM.match(line))
        if line and ((listing and item) or (wrapped and not item and not line[0].isupper())):
            paragraphs[-1] += " " + line
        elif line:
            paragraphs.append(line)
        wrapped = bool(line) and line[-1] not in ".!?"
        listing = line.endswith(":") or (listing and item)
    return [part for paragraph in paragraphs for part in _SENTENCE_END.split(paragraph) if part]


def _split_docstring(text: str, parameters: frozenset[str]) -> tuple[list[str], dict[str, str]]:
    """The lines outside sections on arguments, results and examples, and the arguments' text."""
    lines: list[str] = []
    documented: dict[str, str] = {}
    section = current = ""
    for line in text.splitlines():
        heading = _HEADING.fullmatch(line)
        argument = _ARGUMENT.fullmatch(line)
        if section == "arguments" and argument and argument[1] in parameters:
            current = argument[1]
            documented[current] = argument[2]
        elif heading and _ARGUMENT_HEADINGS.fullmatch(heading[1]):
            section, current = "arguments", ""
        elif heading and _IDLE_HEADINGS.fullmatch(heading[1]):
            section = "idle"
        elif not line.strip():
            section = ""
            lines.append(line)
        elif section == "arguments" and current:
            documented[current] += "\n" + line
        elif section != "idle" or _WARNING.search(line):
            lines.append(line)
    return lines, documented
