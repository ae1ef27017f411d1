"""Matches commands against `Bash(...)` rules."""

from collections.abc import Sequence

from policies.rules.command_wrappers import UNKNOWN, program
from policies.rules.commands import ShellCommand
from policies.rules.paths import fold
from policies.rules.rule import Decision, Rule

Spelled = list[tuple[ShellCommand, set[str]]]


def restriction_of(rules: Sequence[Rule], commands: list[ShellCommand]) -> Decision:
    """The strictest decision that any of the rules gives about any of the commands."""
    spelled = [(command, _spellings(command)) for command in commands]
    for verdict in ("deny", "ask"):
        chosen = [rule for rule in rules if rule.verdict == verdict]
        if decision := _certain_match(chosen, spelled) or _possible_match(chosen, spelled):
            return decision
    return Decision()


def _spellings(command: ShellCommand) -> set[str]:
    """The command as written, without quoting, and without the program's folder."""
    words = command.words
    forms = [" ".join(words), " ".join((program(words[0]), *words[1:]))] if words else []
    return {fold(text) for text in (" ".join(command.written.split()), *forms)}


def _certain_match(rules: list[Rule], spelled: Spelled) -> Decision | None:
    for command, spellings in spelled:
        for rule in rules:
            if any(_matches(rule, text) for text in spellings):
                return rule.applied_to(_quote(command))
    return None


def _possible_match(rules: list[Rule], spelled: Spelled) -> Decision | None:
    """Ask if the unknown part of a command could complete a rule that its known start fits."""
    for command, _ in spelled:
        if not command.words:
            continue
        text = fold(" ".join((program(command.words[0]), *command.words[1:])))
        known, unknown, _ = text.partition(UNKNOWN)
        for rule in rules if unknown else ():
            start = _patterns(rule)[0].partition("*")[0]
            if start.startswith(known) or (start and known.startswith(start)):
                reason = f"{_quote(command)} cannot be checked against {rule} before it runs."
                return Decision("ask", reason)
    return None


def _patterns(rule: Rule) -> tuple[str, ...]:
    """The wildcard patterns of a rule. `git:*` and `git *` mean git, with or without arguments."""
    pattern = fold(" ".join(rule.pattern.split())) or "*"
    if pattern.endswith((":*", " *")):
        return f"{pattern[:-2]} *", pattern[:-2], pattern
    return (pattern,)


def _matches(rule: Rule, text: str) -> bool:
    return any(_matches_wildcards(form, text) for form in _patterns(rule))


def _matches_wildcards(pattern: str, text: str) -> bool:
    if "*" not in pattern:
        return pattern == text
    first, *middle, last = pattern.split("*")
    position = len(first)
    for piece in middle:
        if (found := text.find(piece, position)) < 0:
            return False
        position = found + len(piece)
    return text.startswith(first) and text[position:].endswith(last)


def _quote(command: ShellCommand) -> str:
    text = " ".join(command.written.split())
    return f"`{text[:120]}…`" if len(text) > 120 else f"`{text}`"
