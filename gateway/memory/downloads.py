"""Whether a shell command would print a whole download. In doubt, it would not."""

import re
from itertools import pairwise

from gateway.memory.commands import arguments, asks_for_raw, redirects_output
from gateway.memory.steps import Step, Words, steps_of

_INTERPRETERS = ("python", "node", "deno", "bun")
_CODE_OPTIONS = ("-c", "-e", "--eval", "eval")
_FORMATTERS = ("cat", "tee", "less", "more", "sort", "tr", "gunzip", "zcat", "base64", "jq")
_PROBE = r"/(?:health|ready|live|ping|version)z?/?$"

_STRING = r"""(?s)\"\"\".*?\"\"\"|\'\'\'.*?\'\'\'|(["'`])(?>\\.|(?!\1)[^\\\n])*+\1"""
_HTTP_CALL = r"\b(?:fetch|urlopen|(?:requests|httpx)\.get)\("
# A response's body, with nothing picked from it.
_BODY = r"\.(?:text|json|read|content)\b(?:\(\))?(?:\.decode\([^)]*\))?[) ]*(?:,.*)?$"
_PRINTED = r"\b(?:print|pprint|console\.log|stdout\.write)\((?:(?i:json)\.\w+\()?(.*)"
_LONGEST_STATEMENT = 500


def floods(command: str) -> bool:
    """Whether the command plainly prints a whole download."""
    found = steps_of(command)
    return not asks_for_raw(found) and any(
        (_prints_download(step.stages[0]) or _code_prints_download(step))
        and all(map(_passes_everything, step.stages[1:]))
        and not any(map(redirects_output, step.stages))
        for step in found
    )


def _passes_everything(words: Words) -> bool:
    name, *rest = arguments(words)
    if name == "jq":
        return all(word == "." or word.startswith("-") for word in rest)
    return name in _FORMATTERS or "json.tool" in rest


def _prints_download(words: Words) -> bool:
    name, *words = arguments(words)
    addresses = [word for word in words if set(word) & set(".:$")]
    if not addresses or any(re.search(_PROBE, address) for address in addresses):
        return False
    to_stdout = any(word in ("-", "/dev/stdout") or word.endswith(("O-", "=-")) for word in words)
    if name != "curl":
        return name == "wget" and to_stdout
    letters = {letter for word in words if re.fullmatch(r"-[A-Za-z]+", word) for letter in word}
    options = tuple(word for word in words if word.startswith("--"))

    def has(short: str, *long: str) -> bool:
        return bool(letters & set(short)) or any(option.startswith(long) for option in options)

    to_file = has("oO", "--output", "--remote-name") and not to_stdout
    # A request that sends data is made for its effect, and belongs where the user approves it.
    sends = has("dFTX", "--data", "--json", "--form", "--request", "--upload")
    return not (to_file or sends or has("Ir", "--range") or "--head" in options)


def _code_prints_download(step: Step) -> bool:
    name, *words = step.stages[0]
    if not name.startswith(_INTERPRETERS):
        return False
    given = (code for option, code in pairwise(words) if option in _CODE_OPTIONS)
    code = re.sub(_STRING, "''", next(given, step.fed))
    if not re.search(_HTTP_CALL, code):
        return False
    bodies = set()
    for statement in (each.strip()[:_LONGEST_STATEMENT] for each in re.split(r"[;\n]", code)):
        if printed := re.search(_PRINTED, statement):
            whole = re.search(_BODY, printed[1]) and not printed[1].startswith("len(")
            if whole or re.split("[,)]", printed[1])[0] in bodies:
                return True
        elif re.search(r"\.(?:text|json)\(\)\)\.then\(console\.log\)", statement):
            return True
        elif (assigned := re.search(r"(\w+) *=", statement)) and re.search(_BODY, statement):
            bodies.add(assigned[1])
    return False
