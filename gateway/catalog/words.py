"""Splits names and prose into comparable words."""

import re
from functools import lru_cache

_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\x00-\x7f]+")
# Brand names that would otherwise split at their inner capital.
_BRAND = re.compile(r"\b(Git(Hub|Lab)|(Java|Type)Script|(Postgre|My|No)SQL|MongoDB|YouTube)\b")
_UNSPACED = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]")
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        "a an the of to in on at for from by with and or as is are be been was were it its this "
        "that these those into i we you your our my s do does can will should would want need "
        "please some something any there their them they which what if so than then has have "
        "after before one another other out up why how did just about here under more own two take",
    )
)
_SUFFIXES = (("ies", "y"), ("ied", "y"), ("sses", "ss"), ("ing", ""), ("ed", ""), ("s", ""))
_DERIVED = re.compile(r"(?<=\w{4})(ation|ition|ion|ption|ment|ator|er|or|ly|at|al|anc|enc|iv|ing)$")


def stems(text: str) -> list[str]:
    """The stems of the words that carry meaning, with camelCase and snake_case taken apart."""
    return [stem(word) for word in words(text) if word not in _STOP_WORDS]


def words(text: str) -> list[str]:
    """Every word in lower case. Scripts written without spaces give overlapping pairs."""
    found: list[str] = []
    for word in _WORD.findall(_BRAND.sub(lambda brand: brand[0].lower(), text)):
        if len(word) > 2 and _UNSPACED.match(word):
            found += (word[start : start + 2] for start in range(len(word) - 1))
        else:
            found.append(word.lower())
    return found


@lru_cache(maxsize=1 << 15)
def stem(word: str) -> str:
    """Strips inflections only: a Porter stemmer would also join `general` and `generate`."""
    if word in ("ids", "prs"):
        return word[:2]
    for suffix, replacement in _SUFFIXES:
        if word.endswith(suffix) and len(word) - len(suffix) >= 3:
            if not word.endswith(("ss", "us", "eed")):
                word = word.removesuffix(suffix) + replacement
            break
    if len(word) > 3 and (word[-1] == "e" or word[-1] == word[-2]):
        return word[:-1]
    return word


def root(stemmed: str) -> str:
    """What `watcher` shares with `watch`, and `navigation` with `navigate`."""
    return stem(_DERIVED.sub("", stemmed))
