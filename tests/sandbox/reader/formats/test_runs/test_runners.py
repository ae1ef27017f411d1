import re
import subprocess
import sys

import pytest

from sandbox.reader.formats.choose import parse
from sandbox.reader.formats.test_runs import runner_layouts
from sandbox.reader.formats.test_runs.runner_layouts import RUNNERS
from sandbox.reader.formats.verify import verify
from tests.sandbox.reader.formats.reading import column, outline, section, shown
from tests.sandbox.reader.formats.samples import each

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
    assert sorted(column(document, "name", "outcome")) == OUTCOMES
    [failure] = (record for record in document.records if record.fields["outcome"] == "failed")
    assert failure.fields["place"].endswith("test_cart.py:10")
    assert "self.assertEqual(1.5, 2)" in document.text[failure.start : failure.end]
    assert re.search(r"test_cart.py:10 .*test_rounds: AssertionError: 1.5 != 2", shown(document))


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
    assert sorted(column(document, "name", "outcome")) == expected
    reports = [r for r in document.records if "off by half" in document.text[r.start : r.end]]
    assert [record.fields["name"] for record in reports] == ["rounds"]
    assert re.search("rounds.*off by half", shown(document))


@pytest.mark.parametrize("runner", RUNNERS, ids=lambda runner: runner.label)
def test_each_layout_reads_its_sample(runner):
    assert runner_layouts.recognise(runner.sample)
    document = runner_layouts.parse(runner.sample)
    [(name, place)] = (
        row[1:] for row in column(document, "outcome", "name", "place") if row[0] != "passed"
    )
    assert (name.removeprefix("Cart#"), place) == ("rounds", "cart.c:9")
    assert re.search("rounds at cart.c:9: .*off by half", shown(document))
    verdict = verify(document, runner.sample)
    assert (verdict.is_confirmed, verdict.strays) == (True, [])


def failing(count, cause="assert {n} == 0"):
    reports = each(count, f"___ test_{{name}} ___\nE   {cause}\n\ntests/a.py:{{n}}: Error\n")
    listed = each(count, "FAILED tests/a.py::test_{name}\n")
    closing = f"=== short test summary info ===\n{listed}=== {count} failed in 0.10s ===\n"
    return parse(f"=== FAILURES ===\n{reports}{closing}")


@pytest.mark.parametrize("cause", ["assert {n} == 0", "OSError: the database is away"])
@pytest.mark.parametrize("count", [3, 40, 90])
def test_every_failure_is_named_before_any_is_detailed(count, cause):
    document = failing(count, cause)
    said = shown(document)
    assert all(name in said for name in column(document, "name"))
    assert cause.format(n=1) in said


def test_a_failure_in_the_code_under_test_has_both_places():
    report = (
        "___ test_pay ___\ntests/a.py:7: in test_pay\nshop/pay.py:31: in pay\n"
        "venv/site-packages/db.py:90: in get\nE   KeyError: 'id'\n"
        "--- Captured stdout call ---\nshop/log.py:3: paying\n"
    )
    listed = "=== test session starts ===\ntests/a.py::test_pay FAILED\n"
    said = shown(parse(f"{listed}=== FAILURES ===\n{report}=== 1 failed in 0.10s ===\n"))
    assert "tests/a.py:7 test_pay at shop/pay.py:31: KeyError: 'id'" in said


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
