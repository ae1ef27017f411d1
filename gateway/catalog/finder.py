"""Ranks tools against a description of a need.

Each word of the need counts once for a tool, by its best match: itself, a longer or shorter form,
or a synonym. A match weighs by its field and by how few tools have the word. A tool gains when the
need accounts for most of its name, which is what tells `get_issue` from `get_issue_comments`.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from gateway.catalog import prose, schemas
from gateway.catalog.entries import Entry
from gateway.catalog.vocabulary import RELATED
from gateway.catalog.words import stem, stems, words

NAME, SUMMARY, UPSTREAM, PARAMETER, DESCRIPTION, PARAMETER_TEXT = 1.0, 0.7, 0.6, 0.4, 0.4, 0.2
WORD_FORM, SYNONYM = 0.7, 0.6
WHOLE_NAME = 0.6
_MAX_WORDS = 40

Term = tuple[str, ...]


class Finder:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries
        self._names = [set(stems(entry.definition["name"])) for entry in entries]
        self._postings: dict[str, dict[int, float]] = defaultdict(dict)
        for position, entry in enumerate(entries):
            for word, weight in _weights(entry).items():
                self._postings[word][position] = weight

    def find(self, need: str, limit: int = 5) -> list[Entry]:
        scores: dict[int, float] = defaultdict(float)
        named: dict[int, dict[str, float]] = defaultdict(dict)
        for term in _terms(need):
            best: dict[int, float] = {}
            for variant, likeness in self._variants(term).items():
                for position, score in self._matches(variant, term):
                    best[position] = max(best.get(position, 0), likeness * score)
                    for word in self._names[position].intersection(variant):
                        named[position][word] = max(named[position].get(word, 0), likeness)
            for position, score in best.items():
                scores[position] += score
        for position, likenesses in named.items():
            whole = sum(self._rarity(word) for word in sorted(self._names[position]))
            covered = sum(self._rarity(word) * likenesses[word] for word in sorted(likenesses))
            scores[position] *= 1 + WHOLE_NAME * covered / whole
        for position, entry in enumerate(self._entries):
            if need.strip() in (entry.name, entry.definition["name"]):
                scores[position] = math.inf
        ranked = sorted(scores, key=lambda position: (-round(scores[position], 6), position))
        return [self._entries[position] for position in ranked[:limit]]

    def _variants(self, term: Term) -> dict[Term, float]:
        variants = dict.fromkeys(RELATED.get(term, ()), SYNONYM)
        if len(term) == 1 and len(word := term[0]) >= 4:
            forms = [known for known in self._postings if _same_root(word, known)]
            if not forms and not variants and len(word) > 4:
                alike = [known for known in self._postings if known[0] == word[0]]
                forms = get_close_matches(word, alike, n=1, cutoff=0.85)
            variants.update({(form,): WORD_FORM for form in forms})
        # A phrase's own words are terms already; `check out` may also be written as one word.
        variants[("".join(term),)] = 1.0
        return variants

    def _matches(self, variant: Term, term: Term) -> Iterator[tuple[int, float]]:
        """The tools that have every word of the variant."""
        first, *others = (self._postings.get(word, {}) for word in variant)
        rarity = max(map(self._rarity, variant))
        # A rare synonym of a common word is no better evidence than the word itself.
        rarity = min(rarity, (rarity + max(map(self._rarity, term))) / 2)
        for position, weight in first.items():
            if all(position in other for other in others):
                yield position, rarity * min([weight, *(other[position] for other in others)])

    def _rarity(self, word: str) -> float:
        weight = sum(self._postings.get(word, {}).values())
        return math.log(1 + len(self._entries) / (1 + weight))


def _terms(need: str) -> list[Term]:
    """The need's words, and the phrases and question words in it that have synonyms."""
    every = [stem(word) for word in words(need)[:_MAX_WORDS]]
    runs = (tuple(every[at : at + count]) for at in range(len(every)) for count in (1, 2, 3))
    single = [(word,) for word in stems(need)[:_MAX_WORDS]]
    return list(dict.fromkeys([*single, *(run for run in runs if run in RELATED)]))


def _same_root(word: str, other: str) -> bool:
    """As in `config` and `configuration`."""
    return other.startswith(word) or (len(other) >= 4 and word.startswith(other))


def _weights(entry: Entry) -> dict[str, float]:
    tool = entry.definition
    description = str(tool.get("description") or "")
    title = tool.get("title") or schemas.named(tool, "annotations").get("title") or ""
    schema = {"properties": schemas.named(tool.get("inputSchema"))}
    nodes = list(schemas.nodes(schema))
    fields = (
        (NAME, f"{tool['name']} {entry.rule.alias or ''}"),
        (SUMMARY, f"{title} {prose.summary(description)}"),
        (UPSTREAM, entry.upstream),
        (DESCRIPTION, description),
        (PARAMETER, " ".join(f"{[*schemas.named(node)]} {node.get('enum') or ''}" for node in nodes)),
        (PARAMETER_TEXT, " ".join(str(node.get("description") or "") for node in nodes)),
    )
    found: dict[str, list[float]] = defaultdict(list)
    for weight, text in fields:
        distinct = set(stems(text))
        # A word says less about a tool the more others stand beside it.
        diluted = weight / max(1, len(distinct) / 15) ** 0.3
        for word in distinct:
            found[word].append(diluted)
    return {word: 0.75 * max(weights) + 0.25 * sum(weights) for word, weights in found.items()}
