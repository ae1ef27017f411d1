"""A shell command as the pipelines that it runs in turn, with where their output goes.

This only steers capture and routing, where a wrong guess is cheap. So an expansion stays as it is
written, and what runs inside a substitution or a function is left out.
"""

import re
from typing import TYPE_CHECKING, NamedTuple

from policies.rules.commands import (
    SHELLS,
    UNKNOWN,
    WRAPPERS,
    literal_word,
    node_text,
    program,
    syntax_tree,
    wrapped,
)

if TYPE_CHECKING:
    from tree_sitter import Node

Words = list[str]

TO_FILE = ">"
ERRORS_TO_FILE = "2>"

_MOVES = ("cd", "pushd", "popd")
_JOINTS = (";", "&", "&&", "||")
_SKIPPED = ("command_substitution", "process_substitution", "function_definition")
_PLAIN = r"[a-z][a-z\d-]*(?: [\w ./:=@,+-]*)?"
_NEED_PARSING = {*_MOVES, *WRAPPERS, *SHELLS}
_LONGEST_COMMAND = 100_000


class Step(NamedTuple):
    """One pipeline of a command list."""

    stages: list[Words]
    """Each without wrappers and variable settings, and followed by its redirections."""
    moves: tuple[str, ...] = ()
    """Where each `cd` before it went."""
    joint: str = ""
    """The operator after it, such as `&&`; empty for a line break."""
    fed: str = ""
    """Its here-document."""
    settings: tuple[str, ...] = ()
    """The words that came before the program, such as `CI=1`."""


def steps_of(command: str) -> list[Step]:
    """The pipelines other than `cd`."""
    if re.fullmatch(_PLAIN, command) and (words := command.split())[0] not in _NEED_PARSING:
        return [Step([words])]  # Loading the parser is a tenth of a hook's time.
    try:
        every = _Walk().steps(syntax_tree(command[:_LONGEST_COMMAND]))
    except RecursionError:
        return []
    found: list[Step] = []
    for step in every:
        if step.stages[0][0] not in _MOVES:
            found.append(step)
        elif found and found[-1].joint == "&&":
            found[-1] = found[-1]._replace(joint=step.joint)
    return found


class _Walk:
    def __init__(self, moves: tuple[str, ...] = ()) -> None:
        self.moves = moves

    def steps(self, node: "Node") -> list[Step]:
        match node.type:
            case "command":
                return self._command(node)
            case "declaration_command":
                return [Step([list(map(_word, node.children))], self.moves)]
            case "test_command":
                return [Step([["["]], self.moves)]
            case "subshell":
                return _Walk(self.moves)._sequence(node.children)
            case "pipeline":
                first, *rest = node.named_children
                return self._piped(self.steps(first), first, rest)
            case "redirected_statement" if body := node.child_by_field_name("body"):
                return self._redirected(self.steps(body), body, node)
        return [] if node.type in _SKIPPED else self._sequence(node.children)

    def _sequence(self, nodes: list["Node"], before: list[Step] | None = None) -> list[Step]:
        found = before or []
        for node in nodes:
            if node.type in _JOINTS and found:
                found[-1] = found[-1]._replace(joint=node.type)
            else:
                found += self.steps(node)
        return found

    def _command(self, node: "Node") -> list[Step]:
        named = node.children_by_field_name("name") + node.children_by_field_name("argument")
        words = tuple(map(_word, named))
        settings = tuple(_word(n) for n in node.children if n.type == "variable_assignment")
        while words and program(words[0]) in {*WRAPPERS, *SHELLS} - {"xargs"}:
            inner = next(wrapped(words), None)
            if isinstance(inner, str):
                found = _Walk(self.moves).steps(syntax_tree(inner))
                return [step._replace(settings=settings + step.settings) for step in found]
            if not inner or UNKNOWN in inner:
                break
            settings, words = settings + words[: -len(inner)], inner
        if not words or not words[0]:
            return []
        step = Step([[program(words[0]), *words[1:]]], self.moves, settings=settings)
        if words[0] == "popd" or words[:2] == ("cd", "-"):
            self.moves = self.moves[:-1]
        elif words[0] in _MOVES:
            self.moves += (next((word for word in words[1:] if word[:1] != "-"), "~"),)
        return self._redirected([step], node, node)

    def _piped(self, found: list[Step], first: "Node", rest: list["Node"]) -> list[Step]:
        readers = [step for node in rest for step in _Walk(self.moves).steps(node)]
        for step in _reached(found, first):
            step.stages.extend([*words] for reader in readers for words in reader.stages)
        return found or readers

    def _redirected(self, found: list[Step], body: "Node", node: "Node") -> list[Step]:
        for redirect in node.children_by_field_name("redirect"):
            if redirect.type == "heredoc_redirect":
                found = self._heredoc(found, body, redirect)
            elif redirect.type == "file_redirect":
                for step in _reached(found, body):
                    step.stages[-1] += _redirection(redirect)
        return found

    def _heredoc(self, found: list[Step], body: "Node", node: "Node") -> list[Step]:
        """The grammar puts the rest of the opening line inside the here-document's node."""
        found = self._redirected(found, body, node)
        for child in node.children:
            if child.type == "heredoc_body" and found:
                found[-1] = found[-1]._replace(fed=node_text(child))
            elif child.type == "pipeline":
                found = self._piped(found, body, child.named_children)
        rest = node.children_by_field_name("operator") + node.children_by_field_name("right")
        return self._sequence(rest, found)


def _reached(found: list[Step], node: "Node") -> list[Step]:
    """The steps whose output a pipe or redirection after `node` takes: in a list, only the last."""
    if node.type == "redirected_statement":
        node = node.child_by_field_name("body") or node
    return found[-1:] if node.type == "list" else found


def _redirection(node: "Node") -> Words:
    operator = next((child.type for child in node.children if not child.is_named), "")
    target = list(map(_word, node.children_by_field_name("destination")))[:1]
    if operator == "<":
        return target
    if ">" not in operator or ">&" in operator or not target:
        return []
    descriptor = node.child_by_field_name("descriptor")
    return [ERRORS_TO_FILE if descriptor and node_text(descriptor) != "1" else TO_FILE, *target]


def _word(node: "Node") -> str:
    word = literal_word(node)
    if UNKNOWN in word:
        return node_text(node).replace('"', "").replace("'", "")
    # Quotes stay where they are all that tells a word from a redirection.
    return node_text(node) if word in (TO_FILE, ERRORS_TO_FILE) else word
