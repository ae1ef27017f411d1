"""Before Python 3.11.5, `(?:...)*+` goes on from the middle of a repetition that failed.

`(?>...)*+` means the same and is right on every version, so the source uses only that.
"""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGES = ("gateway", "policies", "sandbox", "store", "upstreams")
TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]])*\]|\((?:\?>)?|\)(?:(?:[*+?]|\{[\d,]+\})\+)?")


def repeats_a_plain_group_possessively(pattern):
    opened = []
    for token in TOKEN.findall(pattern):
        if token.startswith("("):
            opened.append(token)
        elif token.startswith(")") and opened and opened.pop() != "(?>" and token != ")":
            return True
    return False


def strings_of(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.JoinedStr):
            # What is put into a pattern may be a group.
            pieces = (p.value if isinstance(p, ast.Constant) else "(?:x)" for p in node.values)
            yield node.lineno, "".join(pieces)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.lineno, node.value


def test_the_check_tells_the_two_spellings_apart():
    assert repeats_a_plain_group_possessively(r"a(?:[)]\(b){1,2}+")
    assert not repeats_a_plain_group_possessively(r"a(?>[)]\((?:b|c))*+\)*+")


def test_every_possessive_group_is_atomic():
    found = {
        f"{file.relative_to(ROOT)}:{line}"
        for package in PACKAGES
        for file in (ROOT / package).rglob("*.py")
        for line, text in strings_of(file)
        if repeats_a_plain_group_possessively(text)
    }
    assert found == set()
