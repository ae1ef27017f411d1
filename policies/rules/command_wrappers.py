"""Programs that run another command, and where in their arguments that command is."""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

Words = tuple[str, ...]

UNKNOWN = "\ufffc"
"""Stands for text that only running the command would reveal."""

SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "ash", "fish"})


class Wrapper(NamedTuple):
    """The arguments that a program such as `sudo` takes before the command that it runs."""

    short: str = ""
    """One-letter options that take a value."""
    long: str = ""
    """Long options that take a value, between spaces."""
    operands: int = 0
    """How many arguments of its own come before the command."""


WRAPPERS = {
    **dict.fromkeys(
        ("builtin", "busybox", "command", "coproc", "nohup", "setsid", "!", "{"), Wrapper()
    ),
    "chroot": Wrapper(long="userspec groups", operands=1),
    "doas": Wrapper("uC"),
    "env": Wrapper("uCPa", "unset chdir argv0"),
    "exec": Wrapper("a"),
    "flock": Wrapper("wE", "timeout conflict-exit-code", operands=1),
    "ionice": Wrapper("cn", "class classdata"),
    "nice": Wrapper("n", "adjustment"),
    "stdbuf": Wrapper("ioe", "input output error"),
    "sudo": Wrapper("ughpCDRTUrt", "user group host prompt chdir chroot role type"),
    "taskset": Wrapper(operands=1),
    "time": Wrapper("fo", "format output"),
    "timeout": Wrapper("ks", "kill-after signal", operands=1),
    "watch": Wrapper("nq", "interval equexit"),
    "xargs": Wrapper("adEILnPs", "arg-file delimiter max-args max-procs max-chars"),
}


def program(word: str) -> str:
    """The name of a program, without its folder."""
    return word.rpartition("/")[2]


def wrapped(words: Words) -> Iterator[Words | str]:
    """What the command starts: argument lists, and shell text that is still to be split."""
    name, arguments = (program(words[0]), words[1:]) if words else ("", ())
    if name in SHELLS or name == "su":
        yield from _shell_script(arguments)
    elif name == "eval":
        yield " ".join(arguments)
    elif name == "trap":
        yield from _operands(Wrapper(), arguments)[:1]
    elif name == "alias":
        yield from (argument.partition("=")[2] for argument in arguments)
    elif name == "find":
        yield from _find_actions(arguments)
    elif name in WRAPPERS and not (name == "command" and arguments[:1] in (("-v",), ("-V",))):
        yield _wrapped_command(name, arguments)


def _wrapped_command(name: str, arguments: Words) -> Words | str:
    command = _operands(WRAPPERS[name], arguments)
    options = arguments[: len(arguments) - len(command)]
    if name == "env" and any(_has_flag(o, "S") or o.startswith("--split") for o in options):
        return (UNKNOWN,)
    if name == "flock" and command[:1] in (("-c",), ("--command",)):
        return " ".join(command[1:])
    if name == "watch":
        return " ".join(command)
    if name == "xargs" and command:
        marker = _replacement_marker(options)
        return _substitute(command, marker) if marker else (*command, UNKNOWN)
    return command


def _operands(wrapper: Wrapper, arguments: Words) -> Words:
    """The arguments that follow the wrapper's own options, assignments and operands."""
    position = 0
    while position < len(arguments):
        word = arguments[position]
        if word.startswith("--"):
            position += 2 if word[2:] in wrapper.long.split() else 1
        elif word.startswith("-"):
            first_valued = next((n for n, flag in enumerate(word) if flag in wrapper.short), 0)
            value_follows = 0 < first_valued == len(word) - 1  # Otherwise it is attached: -n5.
            position += 2 if value_follows else 1
        elif "=" in word and word.partition("=")[0].isidentifier():
            position += 1
        else:
            break
    return arguments[position + wrapper.operands :]


def _shell_script(arguments: Words) -> Iterator[Words | str]:
    """The script after a shell's `-c`, or `UNKNOWN` if it reads one from standard input."""
    shell = Wrapper("oO", "rcfile init-file")
    arguments = tuple("-" + word[1:] if word[:1] == "+" else word for word in arguments)
    for position, word in enumerate(arguments):
        if _has_flag(word, "c") or word == "--command":
            yield from _operands(shell, arguments[position:])[:1]
            return
    file = _operands(shell, arguments)[:1]
    from_input = not file or file[0] in ("/dev/stdin", UNKNOWN)
    if (from_input and "--version" not in arguments) or (arguments and arguments[0] == "-s"):
        yield (UNKNOWN,)


def _find_actions(arguments: Words) -> Iterator[Words]:
    remaining = iter(arguments)
    for word in remaining:
        if word in ("-exec", "-execdir", "-ok", "-okdir"):
            yield _substitute(tuple(takewhile(lambda w: w not in (";", "+"), remaining)), "{}")


def _replacement_marker(options: Words) -> str | None:
    for option, following in zip(options, (*options[1:], ""), strict=False):
        if option.startswith("-I"):
            return option[2:] or following
        if option in ("-i", "--replace"):
            return "{}"
    return None


def _substitute(words: Words, marker: str) -> Words:
    return tuple(word.replace(marker, UNKNOWN) for word in words)


def _has_flag(word: str, letter: str) -> bool:
    return word.startswith("-") and not word.startswith("--") and letter in word
