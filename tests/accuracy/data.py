"""A made-up shop: what the recorder gives to real tools, and what the answers are computed from.

A change here must be followed by `make recordings` for the tools that it affects.
"""

import itertools
import random
from dataclasses import dataclass
from datetime import date, timedelta

SEED = 25

PEOPLE = ["Ilka Vornholt", "Tamsin Oduyar", "Zoë Marrowby", "Bram O'Quillan", "Nuri Essendal"]
CITIES = ["Aldermoor", "Brinehaven", "Port Ember", "Vägsjö", "Upper Thrane", "Quenby"]
MATERIALS = ["brass", "oak", "linen", "copper", "slate", "wool", "glass", "cork", "tin", "clay"]
GOODS = ["kettle", "lamp", "stool", "tray", "clock", "vase", "ladle", "crate", "hook", "bowl"]
AREAS = ["billing", "cart", "catalog", "returns", "shipping", "stock"]
VERBS = ["round", "merge", "check", "split", "price", "count", "label", "weigh"]
PRODUCTS = [f"{material} {good}" for good in GOODS for material in MATERIALS]


class Dice:
    """Seeded choices that are the same on every Python, which promises that only of `random()`."""

    def __init__(self, subject):
        self._random = random.Random(f"{SEED} {subject}").random

    def between(self, low, high):
        return low + int(self._random() * (high - low + 1))

    def pick(self, options):
        return options[self.between(0, len(options) - 1)]


def text_of_lines(lines):
    return "".join(f"{line}\n" for line in lines)


def line_number(text, fragment):
    """The number of the only line of `text` that holds `fragment`."""
    [number] = [n for n, line in enumerate(text.splitlines(), 1) if fragment in line]
    return number


@dataclass(frozen=True)
class Order:
    id: int
    placed: str
    customer: str
    city: str
    product: str
    quantity: int
    total: float
    status: str
    note: str | None


def _orders():
    dice = Dice("orders")
    notes = {17: "fragile, keep upright", 41: 'marked "gift"', 46: "leave at the lighthouse"}
    for n in range(150):
        yield Order(
            id=70001 + n,
            placed=str(date(2024, 3, 1) + timedelta(days=n // 2)),
            customer=dice.pick(PEOPLE),
            city=dice.pick(CITIES),
            product=dice.pick(PRODUCTS),
            quantity=dice.between(1, 9),
            total=dice.between(500, 99999) / 100,
            status=dice.pick(["paid", "paid", "shipped", "shipped", "shipped", "refunded"]),
            note=notes.get(n),
        )


ORDERS = list(_orders())
LIGHTHOUSE_ORDER = ORDERS[46]


def _tree():
    dice = Dice("tree")
    for area, verb, good in itertools.product(AREAS, VERBS, GOODS[:7]):
        lines = [f"RATE_{n} = {dice.between(1, 9999)}" for n in range(dice.between(1, 30))]
        if dice.between(1, 5) <= 2:
            todo = f"# TODO: {dice.pick(VERBS)} the {dice.pick(PRODUCTS)} first"
            lines.insert(dice.between(0, len(lines)), todo)
        extension = dice.pick(["py", "py", "py", "toml"])
        yield f"src/{area}/{verb}/{verb}_{good}_rates.{extension}", text_of_lines(lines)
    yield "src/stock/count/odd name.py", "RATE = 1\n# TODO: ask about the harbour tax: 7%\n"


# Each path, with its text.
TREE = dict(_tree())


def files_under(*areas):
    return {path: text for path, text in TREE.items() if path.split("/")[1] in areas}


# For a listing of one folder.
INVOICES = {
    f"invoice-{order.id}-{order.product.replace(' ', '-')}-{copy}.txt": "x" * int(order.total)
    for order in ORDERS[:105]
    for copy in ("draft", "final")
}


@dataclass(frozen=True)
class Commit:
    author: str
    day: date
    subject: str
    path: str
    added: list[str]
    removed: int
    # Every file after this commit: each line, with the author who wrote it.
    files: dict[str, list[tuple[str, str]]]


def _history():
    """Each commit drops a file's first lines and appends new ones, and no line occurs twice."""
    dice, files, serial = Dice("history"), {}, itertools.count(100)
    for n in range(72):
        author, area = dice.pick(PEOPLE), dice.pick(["billing", "billing", "cart", "stock"])
        path = f"{area}/prices.txt"
        before = files.get(path, [])
        removed = min(dice.between(0, 4), len(before) // 2)
        added = [
            f"item {next(serial)}: {dice.pick(PRODUCTS)} costs {dice.between(5, 900)}"
            for _ in range(dice.between(3, 9))
        ]
        files = files | {path: before[removed:] + [(line, author) for line in added]}
        subject = f"{dice.pick(VERBS).title()} the {PRODUCTS[n]} in {area}"
        if n == 37:
            subject = "Stop charging postage twice"
        day = date(2024, 1, 1) + timedelta(days=n)
        yield Commit(author, day, subject, path, added, removed, files)


COMMITS = list(_history())
POSTAGE_COMMIT = COMMITS[37]
# The diffs are from this commit to the last.
DIFF_BASE = 27


@dataclass(frozen=True)
class UnitTest:
    name: str
    outcome: str
    actual: int
    expected: int


def _unit_tests():
    dice = Dice("tests")
    outcomes = {9: "skipped", 23: "failed", 40: "skipped", 52: "failed", 61: "failed"}
    for n, (verb, product) in enumerate(itertools.product(VERBS, PRODUCTS)):
        outcome, actual = outcomes.get(n, "passed"), dice.between(10000, 99999)
        expected = actual + dice.between(1, 99) if outcome == "failed" else actual
        yield UnitTest(f"{verb}_{product.replace(' ', '_')}", outcome, actual, expected)


@dataclass(frozen=True)
class Suite:
    """The first `size` unit tests in one language. `skip` fills that slot of `template`."""

    path: str
    size: int
    header: str
    template: str
    skip: str

    @property
    def tests(self):
        return list(_unit_tests())[: self.size]

    @property
    def source(self):
        return self.header + "".join(
            self.template.format(skip=self.skip if test.outcome == "skipped" else "", **vars(test))
            for test in self.tests
        )

    def with_outcome(self, outcome):
        return [test for test in self.tests if test.outcome == outcome]

    def assertion_line(self, test):
        return line_number(self.source, str(test.expected))


PYTEST = Suite(
    "tests/test_prices.py",
    110,
    "import pytest\n",
    "\n{skip}def test_{name}():\n    assert {actual} == {expected}\n",
    '@pytest.mark.skip(reason="no rates yet")\n',
)
UNITTEST = Suite(
    "test_prices.py",
    125,
    "import unittest\n\nclass Prices(unittest.TestCase):\n",
    "{skip}    def test_{name}(self):\n        self.assertEqual({actual}, {expected})\n\n",
    '    @unittest.skip("no rates yet")\n',
)
NODE_TEST = Suite(
    "prices.test.mjs",
    92,
    'import assert from "node:assert";\nimport test from "node:test";\n',
    '\ntest("{name}", {skip}() => {{\n  assert.strictEqual({actual}, {expected});\n}});\n',
    "{ skip: true }, ",
)
GO_TEST = Suite(
    "prices_test.go",
    140,
    'package shop\n\nimport "testing"\n',
    "\nfunc Test_{name}(t *testing.T) {{\n{skip}"
    "\tif got, want := {actual}, {expected}; got != want "
    '{{ t.Errorf("got %d, want %d", got, want) }}\n}}\n',
    '\tt.Skip("no rates yet")\n',
)
CARGO_TEST = Suite(
    "src/lib.rs",
    320,
    "",
    "#[test]\n{skip}fn {name}() {{\n    assert_eq!({actual}, {expected});\n}}\n\n",
    "#[ignore]\n",
)


@dataclass(frozen=True)
class Flaw:
    path: str
    line: int
    rule: str
    name: str


def _flawed_code(path, count, common, rare):
    """Source files with `count` flaws, and those flaws. The one in the middle breaks a rare rule.

    `common` maps rules to snippets, and `rare` is one such pair. `@` marks a snippet's flawed line.
    """
    dice, files, flaws = Dice(path), {}, []
    for n in range(count):
        rule, snippet = rare if n == count // 2 else dice.pick(list(common.items()))
        name = f"{dice.pick(VERBS)}_{dice.pick(GOODS)}_{n}"
        file = path.format(dice.pick(AREAS))
        text = files.get(file, "") + snippet.replace("NAME", name)
        flaws.append(Flaw(file, line_number(text, "@"), rule, name))
        files[file] = text.replace("@", "")
    return files, flaws


RUFF_FILES, RUFF_FLAWS = _flawed_code(
    "shop/{}.py",
    30,
    {
        "F841": "def set_NAME():\n    @NAME = 1\n\n\n",
        "E711": "def has_NAME(NAME):\n    @return NAME == None\n\n\n",
    },
    ("F821", "def get_NAME():\n    @return NAME\n\n\n"),
)
MYPY_FILES, MYPY_FLAWS = _flawed_code(
    "typed/{}.py",
    90,
    {
        "assignment": '@NAME: int = "one"\n',
        "return-value": "def NAME() -> str:\n    @return 1\n",
    },
    ("name-defined", "@print(NAME)\n"),
)
GCC_FILES, GCC_FLAWS = _flawed_code(
    "native/{}.c",
    48,
    {
        "-Wunused-variable": "void set_NAME(void) {\n    @int NAME;\n}\n",
        "-Wunused-parameter": "@void take_NAME(int NAME) {\n}\n",
    },
    ("undeclared", "int get_NAME(void) {\n    @return NAME;\n}\n"),
)
ESLINT_FILES, ESLINT_FLAWS = _flawed_code(
    "web/{}.js",
    40,
    {
        "no-var": "@export var NAME = 1;\n",
        "eqeqeq": "export function has_NAME(NAME) {\n  @return NAME == 1;\n}\n",
    },
    ("no-undef", "export function get_NAME() {\n  @return NAME;\n}\n"),
)


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    status: int


def _requests():
    dice = Dice("requests")
    usual = [("GET", "orders", 200)] * 5 + [("POST", "cart", 201), ("GET", "old", 404)]
    for n in range(110):
        method, area, status = ("POST", "checkout", 502) if n == 67 else dice.pick(usual)
        yield Request(method, f"/{area}/{dice.between(10000, 99999)}", status)


REQUESTS = list(_requests())
BAD_GATEWAY = REQUESTS[67]

# The rows of the cart page, and what its script logs as (level, message).
CART = ORDERS[:44]
CART_TOTAL = f"{sum(order.total for order in CART):.2f}"
CONSOLE = [
    ("error", f"Payment widget crashed on order {order.id}")
    if order is LIGHTHOUSE_ORDER
    else ("warn" if order.status == "refunded" else "log", f"Drew {order.product} for {order.city}")
    for order in ORDERS
]


def _handbook():
    dice = Dice("handbook")
    for product in PRODUCTS[:40]:
        sentences = [
            f"In {dice.pick(CITIES)}, {dice.pick(VERBS)} each {product} within "
            f"{dice.between(2, 30)} days, and tell the {dice.pick(AREAS)} desk."
            for _ in range(5)
        ]
        if product == "oak lamp":
            sentences[2] = "Its warranty lasts 417 days."
        yield f"Care of the {product}", " ".join(sentences)


# Each heading, with its paragraph.
HANDBOOK = dict(_handbook())
