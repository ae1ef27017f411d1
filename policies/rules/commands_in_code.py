"""Finds the commands that a script in another language spells out.

Only literals are seen. A command that the script assembles is held by confinement alone.
"""

import re
from collections.abc import Iterator

from policies.rules.commands import Command, split, unwrap

_STRING = r"""(?:"(?>[^"\\]|\\.)*+"|'(?>[^'\\]|\\.)*+'|`[^`]*+`)"""
_CALLS = {
    "python": r"os\.(?:system|popen|exec\w+)|subprocess\.\w+|Popen|check_output|check_call",
    "javascript": r"(?:exec|execFile|spawn)(?:Sync)?|\$(?=`)",
    "ruby": r"system|exec|spawn|popen\w*|capture[23]e?",
    "go": r"exec\.Command(?:Context\(\w+,)?",
    "rust": r"Command::new",
    "php": r"shell_exec|exec|system|passthru|popen|proc_open",
    "perl": r"system|exec",
    "r": r"system2?|pipe",
    "elixir": r"System\.(?:cmd|shell)|:os\.cmd",
    "csharp": r"Process\.Start|ProcessStartInfo",
}
_CALLS["typescript"] = _CALLS["javascript"]
_BACKTICKS_RUN = ("ruby", "php", "perl")
# What may stand between the literals of one argument list.
_BETWEEN = r"(?>[\s,\[]|c\(|\)\s*+\.args?\(&?)*+"


def literal_commands(language: str, code: str) -> Iterator[Command]:
    call = rf"(?s)(?<!\w)(?:{_CALLS[language]})\s*+\(?((?>{_BETWEEN}[fr@]?{_STRING})++)"
    for arguments in re.findall(call, code):
        words = tuple(_unquote(literal) for literal in re.findall(f"(?s){_STRING}", arguments))
        if len(words) > 1:
            yield from unwrap(Command(words, " ".join(words)))
        yield from split(words[0])
    if language in _BACKTICKS_RUN:
        for script in re.findall(r"`([^`]*+)`", code):
            yield from split(script)


def _unquote(literal: str) -> str:
    return re.sub(r"""\\(["'\\])""", r"\1", literal[1:-1]).replace("\\n", "\n")
