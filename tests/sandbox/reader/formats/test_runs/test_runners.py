import subprocess
import sys

import pytest

from sandbox.reader.formats.choose import parse
from tests.sandbox.reader.formats.reading import column, outline, section

SUITE = """
import unittest

class Cart(unittest.TestCase):
    def test_adds(self):
        "A docstring, which unittest prints."
        print("noise")

    def test_rounds(self):
        self.assertEqual(1.5, 2)

    @unittest.skip("later")
    def test_taxes(self):
        pass
"""
OUTCOMES = [("test_adds", "passed"), ("test_rounds", "failed"), ("test_taxes", "skipped")]


def run(folder, *arguments):
    (folder / "test_cart.py").write_text(SUITE, encoding="utf-8")
    command = [sys.executable, "-m", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    return done.stdout + done.stderr


@pytest.fixture(autouse=True)
def bare_pytest(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


@pytest.mark.parametrize("command", ["pytest -v --color=yes", "pytest -sv", "unittest -v"])
def test_python_runners(tmp_path, command):
    document = parse(run(tmp_path, *command.split()))
    assert column(document, "name", "outcome") == OUTCOMES
    assert document.records[1].fields["file"].endswith("test_cart.py")
    assert "self.assertEqual(1.5, 2)" in document.records[1].text
    assert outline(document)["Failed"][0].endswith("AssertionError: 1.5 != 2")


def test_a_quiet_run_gives_its_own_totals_and_its_junit_report_every_test(tmp_path):
    quiet = parse(run(tmp_path, "pytest", "-q", "--junitxml=report.xml"))
    assert (quiet.noun, column(quiet, "name")) == ("tests named", ["test_rounds"])
    assert outline(quiet)["Summary"][0].startswith("1 failed, 1 passed, 1 skipped")
    report = parse((tmp_path / "report.xml").read_text(encoding="utf-8"))
    assert column(report, "name", "outcome") == OUTCOMES
    assert ">       self.assertEqual(1.5, 2)" in report.records[1].text


def test_junit_with_markup_in_cdata_and_a_cut_tail():
    document = parse(
        '<testsuite tests="9"><testcase name="a&lt;b" classname="C" time="1.5">'
        '<error message="x > y"><![CDATA[<testcase name="no"/>]]></error></testcase>'
        "<testcase name='cut'><failure>expected"
    )
    assert column(document, "name", "outcome", "seconds") == [
        ("a<b", "error", 1.5),
        ("cut", "failed", None),
    ]


RUNS = {
    "jest": """\
FAIL src/cart.test.js
  cart
    ✓ adds (2 ms)
    ✕ rounds (5 ms)
    ○ skipped taxes

  ● cart › rounds

    Error: off by half

Tests:       1 failed, 1 skipped, 1 passed, 3 total
""",
    "vitest": """\
 RUN  v3.0.0 /app

 ✓ src/cart.test.js > cart > adds 2ms
 × src/cart.test.js > cart > rounds 5ms
 ↓ src/cart.test.js > cart > taxes

⎯⎯⎯ Failed Tests 1 ⎯⎯⎯

 FAIL  src/cart.test.js > cart > rounds
Error: off by half

      Tests  1 failed | 1 passed | 1 skipped (3)
""",
    "mocha": """\
  cart
    ✔ adds
    1) rounds
    - taxes

  1 passing (4ms)
  1 failing

  1) cart
       rounds:
     Error: off by half
""",
    "node": """\
▶ cart
  ✔ adds (2.1ms)
  ✖ rounds (5.2ms)
    Error: off by half
  ﹣ taxes (0.1ms) # SKIP
✖ cart (9.0ms)
ℹ tests 3
""",
    "tap": """\
TAP version 13
ok 1 - adds
not ok 2 - rounds
  ---
  error: 'off by half'
  ...
ok 3 - taxes # SKIP
""",
    "go": """\
=== RUN   adds
--- PASS: adds (0.00s)
=== RUN   rounds
    cart_test.go:9: off by half
--- FAIL: rounds (0.01s)
=== RUN   taxes
--- SKIP: taxes (0.00s)
FAIL
FAIL\texample.com/cart\t0.012s
""",
    "cargo": """\
     Running unittests src/lib.rs (target/debug/deps/cart-1f)

running 3 tests
test adds ... ok
test rounds ... FAILED
test taxes ... ignored

failures:

---- rounds stdout ----
thread 'rounds' panicked at src/lib.rs:9:5:
off by half

test result: FAILED. 1 passed; 1 failed; 1 ignored
""",
}


@pytest.mark.parametrize("runner", RUNS)
def test_other_runners(runner):
    document = parse(RUNS[runner])
    expected = [("adds", "passed"), ("rounds", "failed"), ("taxes", "skipped")]
    assert column(document, "name", "outcome") == expected
    assert ["off by half" in text for text in column(document, "text")] == [False, True, False]
    assert "off by half" in outline(document)["Failed"][0]


def test_what_a_test_prints_is_not_its_outcome():
    pytest_run = (
        "=== test session starts ===\na.py::test_db connection FAILED\nPASSED\n"
        "a.py::test_p[[1] + [2]] PASSED\na.py::test_p[[1] - [2]] FAILED\n"
    )
    assert column(parse(pytest_run), "name", "outcome") == [
        ("test_db", "passed"),
        ("test_p[[1] + [2]]", "passed"),
        ("test_p[[1] - [2]]", "failed"),
    ]
    cargo_run = "running 2 tests\ntest loud ... ok so far\nboom\nFAILED\ntest calm ... ok\n"
    assert column(parse(cargo_run), "outcome") == ["failed", "passed"]


def test_a_go_test_that_hangs_is_named():
    text = (
        "=== RUN   TestQuick\n--- PASS: TestQuick (0.00s)\n=== RUN   TestHang\n"
        "panic: test timed out after 2s\n\ngoroutine 7 [running]:\nFAIL\tex/a\t2.004s\n"
    )
    assert section(parse(text), "ended") == ["ex/a > TestHang: panic: test timed out after 2s"]
