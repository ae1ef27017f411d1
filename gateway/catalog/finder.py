"""Ranks tools against a description of a need.

Each word of the need counts once for a tool, by its best match: itself, another form of it, or a
synonym. A match weighs by its field and by how few tools have the word. A tool gains when the
need accounts for most of its name, which is what tells `get_issue` from `get_issue_comments`.
Where an embedding model has compared the tools with the need, its similarities are added.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import cached_property
from typing import NamedTuple

from gateway.catalog import prose, schemas
from gateway.catalog.entries import UpstreamTool
from gateway.catalog.prose import split_words
from gateway.catalog.synonyms import IDIOMS, SYNONYMS, VERBS, Term
from sandbox.reader.search.words import STOP_WORDS, stem, stems

# Weights of the fields.
NAME, SUMMARY, UPSTREAM, PARAMETER, DESCRIPTION, PARAMETER_TEXT = 0.9, 0.8, 0.8, 0.4, 0.4, 0.25
# Also that of another form of a word. The word itself weighs 1.
SYNONYM_WEIGHT = 0.75
# Bonuses for the very word of the need, and for a name that the need explains wholly.
LITERAL, WHOLE_NAME = 0.4, 0.5
# Below 1, so that matching several words beats matching one rare word.
DIMINISHING = 0.8
_MAX_WORDS = 60
# Stems that start alike are taken for forms of a word: `watch` and `watcher`.
_ROOT_LETTERS = 5
# The score that a similarity of 1 is worth, and the least similarity that finds a tool by itself.
MEANING, LEAST_SIMILARITY = 50, 0.2

Described = tuple[str, str]
"""What a model reads of a tool: its name as words, and the first sentence of its description."""


class Found(NamedTuple):
    entries: list[UpstreamTool]
    """Best first."""
    by_meaning: set[str]
    """The names of those that have no word of the need."""


class Finder:
    """A search index of tools' names, descriptions and parameters."""

    def __init__(self, entries: Sequence[UpstreamTool]) -> None:
        self._entries = entries
        fields = [_fields(entry) for entry in entries]
        self._spellings = [set().union(*(found for _, found in each)) for each in fields]
        names = [set(split_words(entry.definition["name"])) - STOP_WORDS for entry in entries]
        stem_of = stems(set().union(*self._spellings))
        self._names = [{stem_of[word] for word in name} for name in names]
        self._postings: dict[str, dict[int, float]] = defaultdict(dict)
        for position, each in enumerate(fields):
            for word, weight in _weights(each, stem_of).items():
                self._postings[word][position] = weight
        self._rarities = {word: self._rarity(found) for word, found in self._postings.items()}
        self._forms: dict[str, list[str]] = defaultdict(list)
        for word in self._postings:
            self._forms[word[:_ROOT_LETTERS]].append(word)

    def find(self, need: str, limit: int = 5) -> list[UpstreamTool]:
        """The best tools for the need by its words, best first."""
        return self.rank(need, {}, limit).entries

    def rank(self, need: str, similarities: Mapping[Described, float], limit: int = 5) -> Found:
        """The best tools for the need. A tool's exact name always leads."""
        scores = self._word_scores(need)
        by_words = set(scores)
        if similarities:
            # Only the nearest are given, and the others are at most as near as the last of those.
            floor = min(similarities.values())
            for position, described in enumerate(self._described):
                similarity = similarities.get(described)
                if similarity and (position in by_words or similarity >= LEAST_SIMILARITY):
                    scores[position] += MEANING * (similarity - floor)
        ranked = sorted(scores, key=lambda position: (-round(scores[position], 6), position))
        best = {position: self._entries[position] for position in ranked[:limit]}
        return Found([*best.values()], {best[at].name for at in best.keys() - by_words})

    @cached_property
    def servers(self) -> list[list[Described]]:
        """Each upstream's tools, for a model to read."""
        return by_server(self._entries)

    @cached_property
    def _described(self) -> list[Described]:
        return list(map(_describe, self._entries))

    def _word_scores(self, need: str) -> dict[int, float]:
        scores: dict[int, float] = defaultdict(float)
        named: dict[int, dict[str, float]] = defaultdict(dict)
        typed = split_words(need)[:_MAX_WORDS]
        for term in _terms(typed):
            for position, score in self._score(term, typed, named).items():
                scores[position] += score**DIMINISHING
        for position, likenesses in named.items():
            whole = math.fsum(self._rarities[word] for word in self._names[position])
            covered = math.fsum(self._rarities[word] * likenesses[word] for word in likenesses)
            scores[position] *= 1 + WHOLE_NAME * covered / whole
        for position, entry in enumerate(self._entries):
            if need.strip() in (entry.name, entry.definition["name"]):
                scores[position] = math.inf
        return scores

    def _score(
        self, term: Term, typed: list[str], named: dict[int, dict[str, float]]
    ) -> dict[int, float]:
        """What one term adds to each tool. Notes in `named` the words of names that it explains."""
        variants = self._variants(term)
        matches = {variant: self._matches(variant) for variant in variants}
        meaning: dict[int, float] = {}
        for variant, likeness in variants.items():
            for position, weight in matches[variant].items():
                meaning[position] = max(meaning.get(position, 0), likeness * weight)
                for word in self._names[position].intersection(variant):
                    named[position][word] = max(named[position].get(word, 0), likeness)
        # `see` is rare among tools and what it means is not, so rarity goes by the meaning.
        rarity = self._rarity(meaning)
        scores = {position: rarity * weight for position, weight in meaning.items()}
        literal = matches.get(term, {})
        # A stem joins `accessibility` and `access`, so the word as it was typed counts for more.
        spellings = {word for word in typed if (stem(word),) == term}
        spelt = {at: weight for at, weight in literal.items() if spellings & self._spellings[at]}
        for closer in (literal, spelt):
            bonus = LITERAL * (self._rarity(closer) - rarity)
            for position, weight in closer.items():
                scores[position] += bonus * weight
            rarity = self._rarity(closer)
        return scores

    def _variants(self, term: Term) -> dict[Term, float]:
        """The term, its synonyms, other forms and likely spelling, each with its weight."""
        variants = dict.fromkeys(SYNONYMS.get(term, ()), SYNONYM_WEIGHT)
        # `check out` may be written as one word.
        word = "".join(term)
        forms = self._forms.get(word[:_ROOT_LETTERS], [])
        if not forms and not variants and len(word) > 4:
            alike = [known for known in self._postings if known[0] == word[0]]
            forms = get_close_matches(word, alike, n=1, cutoff=0.85)
        return {**variants, **{(form,): SYNONYM_WEIGHT for form in forms}, (word,): 1.0, term: 1.0}

    def _matches(self, variant: Term) -> dict[int, float]:
        """The tools that have every word of the variant, with the weight of the weakest."""
        found, *others = (self._postings.get(word, {}) for word in variant)
        for other in others:
            found = {at: min(weight, other[at]) for at, weight in found.items() if at in other}
        return found

    def _rarity(self, weights: dict[int, float]) -> float:
        """The inverse document frequency of a word that tools have with these weights."""
        return math.log(1 + len(self._entries) / (1 + math.fsum(weights.values())))


def by_server(entries: Sequence[UpstreamTool]) -> list[list[Described]]:
    """What a model reads of each upstream's tools. This needs no index."""
    servers = defaultdict(list)
    for entry in entries:
        servers[entry.upstream].append(_describe(entry))
    return list(servers.values())


def _describe(entry: UpstreamTool) -> Described:
    description = str(entry.definition.get("description") or "")
    return " ".join(split_words(entry.definition["name"])), prose.summary(description)


def _terms(typed: list[str]) -> list[Term]:
    """The need's words, and the phrases and question words in it that have synonyms."""
    every = [stem(word) for word in typed]
    runs = (tuple(every[at : at + count]) for at in range(len(every)) for count in (1, 2, 3))
    known = [run for run in runs if run in SYNONYMS]
    # "csv to json" names its action by its shape alone.
    if len(typed) == 3 and typed[1] in ("to", "into") and every[0] not in VERBS:
        known.append((stem("convert"),))
    bound = {(word,) for run in known if run in IDIOMS for word in run}
    terms = [*((stem(word),) for word in typed if word not in STOP_WORDS), *known]
    return [term for term in dict.fromkeys(terms) if term not in bound]


def _fields(entry: UpstreamTool) -> list[tuple[float, set[str]]]:
    """Each field's weight and words. A name keeps its stop words: `get_me`, `get_all`."""
    tool = entry.definition
    description = str(tool.get("description") or "")
    title = tool.get("title") or schemas.named(tool, "annotations").get("title") or ""
    nodes = list(schemas.nodes(schemas.without_unused(schemas.named(tool, "inputSchema"))))
    parameters = " ".join(f"{[*schemas.named(node)]} {node.get('enum') or ''}" for node in nodes)
    texts = (
        (SUMMARY, f"{title} {prose.summary(description)}"),
        (UPSTREAM, entry.upstream),
        (DESCRIPTION, description),
        (PARAMETER, parameters),
        (PARAMETER_TEXT, " ".join(str(node.get("description") or "") for node in nodes)),
    )
    name = set(split_words(f"{tool['name']} {entry.rule.alias or ''}"))
    return [
        (NAME, name),
        *((weight, set(split_words(text)) - STOP_WORDS) for weight, text in texts),
    ]


def _weights(fields: list[tuple[float, set[str]]], stem_of: dict[str, str]) -> dict[str, float]:
    found: dict[str, list[float]] = defaultdict(list)
    for weight, spellings in fields:
        distinct = {stem_of[word] for word in spellings}
        # A word says less about a tool the more others stand beside it.
        diluted = weight / max(1, len(distinct) / 15) ** 0.3
        for word in distinct:
            found[word].append(diluted)
    return {word: 0.75 * max(weights) + 0.25 * sum(weights) for word, weights in found.items()}
