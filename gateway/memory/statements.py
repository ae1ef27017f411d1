"""Chooses which sentences of a prompt or reply are worth quoting after compaction.

Cue phrases only choose: "I tried it" may end in praise or in blame, so no sentence is labelled.
Every prompt is also kept whole, where a search finds what was not chosen.
"""

import re
from collections.abc import Iterator

# A cue is matched at word boundaries, and with `^` only at the start of a sentence or clause.
# Sentences with these tend to matter for longest.
_LASTING_CUES = (
    "^never|^always|^don't|^dont|^do not|^only|^avoid|^keep|^make sure|^ensure"
    "|^remember|^important|^constraint|^rule|^stop using|^no new|^no more|^stick to|^stay|^leave"
    "|must|mustn't|should never|should always|should not|shouldn't|should only|may not|has to"
    "|have to stay|needs to stay|not allowed|forbidden|off limits|from now on|no circumstances"
    "|without changing|without touching|without breaking|without adding|can't use|cannot use"
    "|can't change|cannot change|we never|we always|we only|we don't use|don't want"
    "|nunca|siempre|sempre|jamais|toujours|niemals|immer|никогда|всегда|нельзя"
)
_OTHER_USER_CUES = (
    "instead|rather than|^actually|^no ^|^nope|^wrong|that's wrong|i meant|^correction"
    "|decided|^decision|let's use|let's go with|we'll use|we will use|go with|going with|^use"
    "|switch to|prefer|chose|settled on|agreed|you can now|you may now|changed my mind"
    "|didn't work|did not work|won't work|already tried|we tried|i tried"
    "|ruled out|rejected|dead end|bad idea|^revert|^undo|^scrap|^abandon"
    "|blocked on|blocked by|blocked until|^blocker|waiting on|waiting for|stuck on"
    "|can't proceed|cannot proceed|can't continue|cannot continue"
    "|unblocked|no longer blocked|blocker is resolved|blocker is gone|^you can proceed"
)
_AGENT_CUES = (
    "i decided|i chose|i went with|i opted|^decision"
    "|didn't work|did not work|ruled out|i reverted|i abandoned|dead end"
    "|i'm blocked|i am blocked|^blocked on|^blocked by|can't proceed|cannot proceed"
    "|can't continue|cannot continue"
)
_LIST_CUES = ("constraints", "rules", "requirements")
# Chinese and Japanese have no word boundaries.
_UNSPACED_CUES = ("不要", "不能", "必须", "禁止", "务必", "ないで", "必ず", "絶対")
_NOT_STATEMENTS = ("^never mind", "^don't worry", "^keep going", "^must be a", "it must be a")
_FILLERS = {"please", "and", "but", "also", "ok", "okay", "so", "just", "oh", "note"}
_CLAUSE_BREAKS = str.maketrans({**dict.fromkeys(",:;(—–.!", " ^ "), "’": "'", "*": "", '"': ""})
_LONGEST_SENTENCE = 500
_SHORT_WORDS = 12
_ORDINALS = ("first", "second", "third", "fourth")
_OPTION = r"(?i:(?:option|approach|plan) (\w)\b)|^\W*(\w)[.):*]+ |\((\w)\) "
_QUESTION_CHARACTERS = 300


def user_statements(text: str) -> Iterator[str]:
    """The sentences of a prompt to quote. An item of a list comes after the list's heading."""
    heading = ""
    for line, listed in _prose_lines(text):
        if not listed:
            title = line.strip("#*: ")
            introduces = line.rstrip("*").endswith(":") or title.lower().endswith(_LIST_CUES)
            heading = "".join(f"{last}: " for last in _sentences(title)[-1:] if introduces)
        for sentence in _sentences(line):
            # Without its heading, "use a global" under "Never:" would say the opposite.
            quote = heading + sentence if listed else sentence
            if not quote.endswith(":") and (may_last(quote) or _has_cue(quote, _OTHER_USER_CUES)):
                yield quote


def agent_statements(text: str) -> Iterator[str]:
    """The sentences of a reply to quote."""
    for line, _ in _prose_lines(text):
        yield from (sentence for sentence in _sentences(line) if _has_cue(sentence, _AGENT_CUES))


def may_last(quote: str) -> bool:
    """Whether a quote has the cues of a standing rule, and so should be among the last to go."""
    return (
        any(f"{cue}: " in quote.lower() for cue in _LIST_CUES)
        or any(cue in quote for cue in _UNSPACED_CUES)
        or _has_cue(quote, _LASTING_CUES)
    )


def is_short(prompt: str) -> bool:
    return 0 < len(prompt.split()) <= _SHORT_WORDS and len(prompt) < 100


def with_question(answer: str, reply: str) -> str:
    """The answer, the options that it picks and the reply's end; nothing if that asked nothing."""
    options = _options(reply)
    words = re.findall(r"\w+", answer.lower())
    picked = [text for label, text in options.items() if label in words]
    picked += [text for text, nth in zip(options.values(), _ORDINALS, strict=False) if nth in words]
    end = " ".join(reply.split())
    if not (picked or set(end[-2 * _QUESTION_CHARACTERS :]) & set("?？") or len(words) <= 2):
        return ""
    if len(end) > _QUESTION_CHARACTERS:
        end = "…" + end[-_QUESTION_CHARACTERS:].partition(" ")[2]
    choice = "".join(f" [{text}]" for text in picked if text not in end)
    return f'"{answer.strip()}"{choice} to: {end}'


def _options(reply: str) -> dict[str, str]:
    """By label. Each runs to the next label, and a mere mention does not replace it."""
    marks = list(re.finditer(_OPTION, reply, re.MULTILINE))
    found: dict[str, str] = {}
    for mark, end in zip(marks, [*(mark.start() for mark in marks[1:]), None], strict=False):
        label = "".join(mark.groups("")).lower()
        text = " ".join(reply[mark.start() : end].split())[:200]
        # Of two lists that are numbered alike, the later is the one that is asked about.
        if label not in found or mark[2]:
            found[label] = text
    return found


def references(text: str) -> list[str]:
    """Addresses and issue numbers, in order."""
    if "://" not in text and "#" not in text:
        return []
    found = re.findall(r"https?://[^\s<>\"'`)\]]+|(?<![\w&])(?:[\w.-]+/[\w.-]+)?#\d{1,6}\b", text)
    return list(dict.fromkeys(reference.rstrip(".,;:") for reference in found))[:10]


def _prose_lines(text: str) -> Iterator[tuple[str, bool]]:
    """Lines that are neither code nor quotation, and whether each is a list item."""
    fenced = False
    for line in text.splitlines():
        stripped = line.strip()
        marker, _, rest = stripped.partition(" ")
        if stripped.startswith("```"):
            fenced = not fenced
        elif fenced or not stripped or _looks_pasted(stripped):
            continue
        elif marker in ("-", "*", "•") or (marker[:-1].isdecimal() and marker[-1] in ".)"):
            yield rest.strip(), True
        elif not line.startswith(("    ", "\t")):
            yield stripped, False


def _looks_pasted(line: str) -> bool:
    first = line.partition(" ")[0]
    return (
        line.startswith((">", "$ ", "{", "[", "<", "//"))
        or first.lower().endswith(("error:", "exception:", "warning:"))
        or first[:4].isdecimal()
    )


def _sentences(line: str) -> list[str]:
    for end in (". ", "! ", "? ", "。"):
        line = line.replace(end, f"{end}\n")
    for abbreviation in ("e.g. ", "i.e. ", "etc. ", "vs. "):
        line = line.replace(f"{abbreviation}\n", abbreviation)
    sentences = (sentence.strip() for sentence in line.split("\n"))
    return [s for s in sentences if 3 < len(s) <= _LONGEST_SENTENCE and s[-1] not in "?？"]


def _has_cue(sentence: str, cues: str) -> bool:
    words = [w for w in sentence.lower().translate(_CLAUSE_BREAKS).split() if w not in _FILLERS]
    # "and never ..." opens a clause as a comma does.
    joined = " ".join(words)
    for opener in ("never", "don't", "do not", "always"):
        if any(f" {link} {opener} " in sentence.lower() for link in ("and", "but", "please")):
            joined += f" ^ {opener}"
    spaced = f" ^ {joined} "

    def has(cue: str) -> bool:
        return f" {cue.replace('^', '^ ').strip()} " in spaced

    return any(map(has, cues.split("|"))) and not any(map(has, _NOT_STATEMENTS))
