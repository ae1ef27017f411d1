"""Splits tools' names and descriptions into words and sentences, and shortens descriptions.

Whole sentences are dropped, and what is kept is never reworded. A sentence stays if it says what
the tool is for, warns, or tells how to write a value.
"""

import re

from sandbox.reader.search.words import STOP_WORDS, UNSPACED, stem

_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\x00-\x7f]+")
# Brand names that would otherwise split at their inner capital.
_BRAND = re.compile(r"\b(Git(Hub|Lab)|(Java|Type)Script|(Postgre|My|No)SQL|MongoDB|YouTube)\b")

# Past this many characters, further sentences on usage go. Warnings have an allowance of their own.
USAGE_ALLOWANCE = 160
WARNING_ALLOWANCE = 400
_SHORT_ITEM = 80

_WARNING = re.compile(
    r"\b(warn(ing|s)?(?=[:!])|caution|careful|danger|unsafe|destruct|irreversib|permanent"
    r"|cannot be (undone|re)|can't be undone|overwrit|deprecated|never\b|do not\b|don't\b|must\b"
    r"|billed|charged|costs?\b|not both|mutually exclusive|only one of|at least one of)"
    r"|\b(?-i:IMPORTANT|CRITICAL|WARNING)\b",
    re.IGNORECASE,
)
_CHOICES = re.compile(
    r"\b(one of|(valid|allowed|possible|supported|accepted|available) \w+( are| include|:)"
    r"|(options|values|choices):)",
    re.IGNORECASE,
)
_USAGE = re.compile(
    r"\b((?<!output )format(ted)?\b|syntax|ISO[ -]?\d|RFC ?\d|YYYY|UTC|epoch|base64|regex|glob\b"
    r"|(comma|space)[- ]sep|JSON (string|array|object)|(\d|zero|one)-(based|indexed)|absolute"
    r"|(milli|micro|nano)?seconds|minutes|hours|days|ms\b|[kmg]i?b\b|bytes|pixels|px\b|percent"
    r"|(kilo)?met(er|re)s|cents|degrees|inches|points|case-(in)?sensitive|relative|either\b"
    r"|number of (lines|char|words|tokens)|not recommended"
    r"|at (most|least)|(max|min)(imum)?( is| of|:)? \d|up to \d|between \d|\d ?- ?\d"
    r"|requires?\b|required (if|when|for|unless)|ignored|only (valid|used|applies|when|if)"
    r"|before (calling|using)|(call|use) \S+ first)|" + _CHOICES.pattern,
    re.IGNORECASE,
)
_SAMPLE = re.compile(
    r"\b(e\.g\.|examples?\b|such as)|['\"`]\S{1,80}['\"`]|\w, \S{1,80}, |\w\|\w", re.IGNORECASE
)
# On a parameter these matter too: they show a value, or say what leaving it out does.
_VALUE = re.compile(r"\b(default|omit|if not\b)|" + _SAMPLE.pattern, re.IGNORECASE)
_OPTIONAL = re.compile(r"^(\(optional\)|optional[:.]) *| ?\(optional\)", re.IGNORECASE)
_ASIDE = re.compile(r"([^()]+) \(([^()]+)\)(\.?)")
_HEADING = re.compile(r"\W*+([A-Za-z][\w /]{1,30}?)[*>]*(:|(?<=>)|(?<=\w)$)[\s*]*")
_ARGUMENT_HEADINGS = re.compile(r"arg(ument)?s|param(eter)?s|inputs?", re.IGNORECASE)
_SKIPPED_HEADINGS = re.compile(
    r"returns?|raises|yields|(error )?responses?|errors|outputs?|(\w+ )?examples?( \w+)?|see also",
    re.IGNORECASE,
)
_PURPOSE = re.compile(r"\W*purpose\W*:", re.IGNORECASE)
_ARGUMENT = re.compile(r"[\s*-]*+`?(\w++)`?(?: \([^)]*\))?: *(.*)")
_ITEM = re.compile(r"\s*([-*•]|\d+[.)])\s")
_SENTENCE_END = re.compile(
    r"(?<!e\.g\.)(?<!i\.e\.)(?<!etc\.)(?<!vs\.)(?<!\b\d\.)(?<=[.!?]) +(?=[A-Z*\[`])|(?<=[。！？])"
)
_LINK = re.compile(r"\[([^\[\]]+)\]\((?:https?|ref):[^()\s]*\)")
_DEFAULT = re.compile(
    r"[ ,]{0,2}\(defaults?(?::| to| is)? *[^\s()]{1,80}\)|^defaults?(?::| to| is| value is) *\S+$",
    re.IGNORECASE,
)
_FILLER_WORDS = (
    "optional required parameter argument value name id identifier unique string number "
    "integer boolean array list object text specified specific given target whether use used "
    "get retrieve fetch return new existing set provide filter result"
)
_FILLER = frozenset(stem(word) for word in _FILLER_WORDS.split() if word not in STOP_WORDS)


def content_stems(text: str) -> list[str]:
    """The stems of the words that carry meaning, with camelCase and snake_case taken apart."""
    return [stem(word) for word in split_words(text) if word not in STOP_WORDS]


def split_words(text: str) -> list[str]:
    """Every word in lower case. Scripts written without spaces give overlapping pairs."""
    found: list[str] = []
    for word in _WORD.findall(_BRAND.sub(lambda brand: brand[0].lower(), text)):
        if not word.isascii() and len(word) > 2 and UNSPACED.match(word):
            found += (word[start : start + 2] for start in range(len(word) - 1))
        else:
            found.append(word.lower())
    return found


def summary(description: str) -> str:
    """The first sentence."""
    return next(iter(_sentences(description.splitlines())), "")


def trim_tool(description: str, parameters: frozenset[str]) -> tuple[str, dict[str, str]]:
    """The short description, and what a docstring's `Args:` section says of each parameter."""
    lines, documented = _split_docstring(description, parameters)
    sentences = _sentences(lines)
    if not sentences:
        return summary(description), documented
    # Some descriptions open with their warnings and state their purpose under a heading.
    purpose = [sentence for sentence in sentences if _PURPOSE.match(sentence)][:1]
    return _keep_useful(list(dict.fromkeys(purpose + sentences)), _USAGE), documented


def trim_parameter(description: str, known: frozenset[str], shows_default: bool) -> str:
    """The short description; empty if it only repeats `known`, the stems of the names around it."""
    sentences = _sentences(_OPTIONAL.sub("", description).splitlines())
    if shows_default:
        sentences = [rest for sentence in sentences if (rest := _DEFAULT.sub("", sentence))]
    if sentences and (aside := _ASIDE.fullmatch(sentences[0])) and _restates(aside[1], known):
        sentences[0] = aside[2] + aside[3]
    elif sentences and _restates(sentences[0], known):
        sentences[0] = ""
    return _keep_useful(sentences, _USAGE, _VALUE).strip()


def without_plain_prose(text: str) -> str:
    """Only the parts that hold a warning, unit, format, example or choice of values."""
    parts = []
    for sentence in _SENTENCE_END.split(text):
        aside = _ASIDE.fullmatch(sentence)
        parts.append(aside[2] + aside[3] if aside and _is_plain(aside[1]) else sentence)
    return " ".join(part for part in parts if not _is_plain(part))


def count_new_words(text: str, known: frozenset[str]) -> int:
    """Count the words that `known` lacks. `repository` is not new beside `repo`."""
    abbreviations = tuple(word for word in known if len(word) > 3)
    return sum(
        not word.startswith(abbreviations) for word in set(content_stems(text)) - known - _FILLER
    )


def _is_plain(text: str) -> bool:
    return text.isascii() and not any(cue.search(text) for cue in (_WARNING, _USAGE, _SAMPLE))


def _restates(text: str, known: frozenset[str]) -> bool:
    """Whether the text is plain prose with no word beyond `known`."""
    return not count_new_words(text, known) and _is_plain(text)


def _keep_useful(sentences: list[str], *useful: re.Pattern[str]) -> str:
    """The first sentence, then warnings and `useful` ones while their allowances last."""
    kept = sentences[:1]
    warnings = 0
    usage = sum(map(len, kept))
    for sentence in sentences[1:]:
        if warnings < WARNING_ALLOWANCE and _WARNING.search(sentence):
            warnings += len(sentence)
            kept.append(sentence)
        elif _CHOICES.search(sentence) or (
            usage < USAGE_ALLOWANCE and any(cue.search(sentence) for cue in useful)
        ):
            usage += len(sentence)
            kept.append(sentence)
    return " ".join(kept)


def _sentences(lines: list[str]) -> list[str]:
    """Sentences of unwrapped paragraphs. Short items stay with the line that introduces them."""
    paragraphs: list[str] = []
    wrapped = listing = False
    for raw in lines:
        line = " ".join(_LINK.sub(r"\1", raw).split())
        item = bool(_ITEM.match(line))
        joins_list = listing and item and (len(line) < _SHORT_ITEM or paragraphs[-1][-1] == ":")
        if joins_list or (line and wrapped and not item and not line[0].isupper()):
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
        elif heading and _SKIPPED_HEADINGS.fullmatch(heading[1]):
            section = "skipped"
        elif not line.strip():
            section = ""
            lines.append(line)
        elif section == "arguments" and current:
            documented[current] += "\n" + line
        elif section != "skipped" or _WARNING.search(line):
            lines.append(line)
    return lines, documented
