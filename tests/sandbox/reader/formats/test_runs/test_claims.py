"""A run is read as its runner counts it, or the reading is in doubt."""

import subprocess
import sys
from collections import Counter
from itertools import product

import pytest

from sandbox.reader.formats.choose import parse
from sandbox.reader.formats.test_runs.run import NO_SUMMARY
from tests.sandbox.reader.formats.reading import column, doubted_numbers, outline, section, shown
from tests.sandbox.reader.formats.samples import each

BANNER = "=== test session starts ===\n"
# Eight passes and one failure each: the opening, a pass, the failure, and the closing lines.
SHAPES = {
    "pytest": (
        BANNER,
        "a.py::test_{name} PASSED\n",
        "a.py::test_last FAILED\n",
        "=== 1 failed, 8 passed in 0.10s ===\n",
    ),
    "unittest": (
        "",
        "test_{name} (a.B) ... ok\n",
        f"last (a.B) ... FAIL\n\n{'=' * 70}\nFAIL: last (a.B)\nAssertionError: no\n\n",
        f"{'-' * 70}\nRan 9 tests in 0.1s\n\nFAILED (failures=1)\n",
    ),
    "jest": (
        "FAIL a.test.js\n",
        "  ✓ {name} (1 ms)\n",
        "  ✕ last\n\n  ● last\n\n    Error: no\n\n",
        "Test Suites: 1 failed, 1 total\nTests:       1 failed, 8 passed, 9 total\n",
    ),
    "mocha": (
        "\n  cart\n",
        "    ✔ {name}\n",
        "    1) last\n\n",
        "  8 passing (4ms)\n  1 failing\n\n"
        "  1) cart\n       last:\n     Error: no\n      at a.js\n",
    ),
    "node": (
        "",
        "✔ {name} (0.5ms)\n",
        "✖ last (0.5ms)\n  Error: no\n  - expected\n",
        "ℹ tests 9\nℹ pass 8\nℹ fail 1\n",
    ),
    "tap": ("TAP version 13\n", "ok {n} - {name}\n", "not ok 9 - last\n", "1..9\n"),
    "go": (
        "",
        "=== RUN   Test{name}\n--- PASS: Test{name} (0.00s)\n",
        "=== RUN   TestLast\n--- FAIL: TestLast (0.00s)\n",
        "FAIL\nFAIL\tex/a\t0.1s\n",
    ),
    "cargo": (
        "running 9 tests\n",
        "test {name} ... ok\n",
        "test last ... FAILED\n\n",
        "test result: FAILED. 8 passed; 1 failed; 0 ignored\n",
    ),
}
CUT = {name: head + each(8, passes) + last for name, (head, passes, last, _) in SHAPES.items()}
WHOLE = {name: CUT[name] + shape[-1] for name, shape in SHAPES.items()}
LINT = each(8, "src/{name}.ts({n},1): error TS2304: Cannot find {name}.\n")


def counted(document):
    tables = list(document.tables()) or [document.as_table("t")]
    return Counter(row.get("outcome") or row.get("level") for t in tables for row in t.rows())


@pytest.mark.parametrize("runner", SHAPES)
def test_a_whole_run_is_beyond_doubt_and_a_cut_one_is_not(runner):
    whole, cut = parse(WHOLE[runner]), parse(CUT[runner])
    assert (counted(whole), whole.doubts) == ({"passed": 8, "failed": 1}, [])
    assert "cut" in cut.doubts[0]


@pytest.mark.parametrize(("first", "second"), list(product(SHAPES, repeat=2)))
def test_runs_in_a_row_keep_their_counts(first, second):
    assert counted(parse(f"{WHOLE[first]}\n{WHOLE[second]}")) == {"passed": 16, "failed": 2}


@pytest.mark.parametrize("runner", SHAPES)
@pytest.mark.parametrize("order", ["{0}\n{1}", "{1}\n{0}"])
def test_findings_beside_a_run_are_a_part_of_their_own(runner, order):
    document = parse(order.format(LINT, WHOLE[runner]))
    assert (counted(document), document.doubts) == ({"passed": 8, "failed": 1, "error": 8}, [])


# go test counts nothing, so two runs of it look like one.
@pytest.mark.parametrize("runner", [name for name in SHAPES if name != "go"])
def test_a_cut_run_is_not_vouched_for_by_the_next(runner):
    assert parse(f"{CUT[runner]}\n{WHOLE[runner]}").doubts


# For the other two, it is a part of the last failure's report.
@pytest.mark.parametrize("runner", [name for name in SHAPES if name not in ("go", "unittest")])
def test_a_failure_between_the_tests_and_the_summary_leads(runner):
    gate = "ERROR: coverage of 90% not reached"
    said = outline(parse(f"{CUT[runner]}{gate}\n{SHAPES[runner][-1]}"))
    assert next(iter(said.values())) == [gate]


@pytest.mark.parametrize("option", ["-v", "-q"])
def test_an_interpreter_that_dies_in_a_test(tmp_path, monkeypatch, option):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    suite = "import os\ndef test_fine(): pass\ndef test_dies(): os._exit(3)\n"
    (tmp_path / "test_a.py").write_text(suite, encoding="utf-8")
    command = [sys.executable, "-m", "pytest", "-v", option]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    document = parse(done.stdout)
    assert document.doubts == [NO_SUMMARY]
    hung = outline(document).get("Began and never ended")
    assert hung == (["test_a.py::test_dies"] if option == "-v" else None)


def test_the_tests_that_hold_up_parallel_workers_are_named():
    text = f"{BANNER}a.py::one \na.py::two \n[gw0] [ 33%] PASSED a.py::one \na.py::three"
    assert section(parse(text), "ended") == ["a.py::two", "a.py::three"]


def test_a_session_that_a_test_captured_is_not_counted():
    inner = f"--- Captured stdout call ---\n{WHOLE['pytest']}"
    report = f"=== FAILURES ===\n___ test_last ___\nE   no\n{inner}"
    document = parse(CUT["pytest"] + report + SHAPES["pytest"][-1])
    assert (counted(document), document.doubts) == ({"passed": 8, "failed": 1}, [])


def test_a_quiet_run_says_what_has_no_rows():
    text = "..F [100%]\n=== short test summary info ===\nFAILED a.py::K::t - no\n"
    document = parse(text + "1 failed, 2 passed in 0.10s\n")
    assert ["passed 2"] in outline(document).values()
    assert "a.py::K::t: no" in shown(document)


def test_a_go_package_that_does_not_compile():
    text = f"# ex/b\nb/b.go:3:9: undefined: Open\n{WHOLE['go']}FAIL\tex/b [build failed]\n"
    assert section(parse(text), "compile") == ["b/b.go:3:9: undefined: Open"]


def test_a_junit_report_is_checked_against_its_suites():
    case = '<testcase name="a"/>'
    short = parse(f'<testsuite tests="3">{case}</testsuite>')
    assert (column(short, "name"), doubted_numbers(short)) == (["a"], [[3, 1]])
    assert "cut short" in parse(f'<testsuite tests="1">{case}').doubts[0]


def test_collected_tests_have_not_begun():
    assert not parse(f"{BANNER}a.py::one\na.py::two\n\n2 tests collected in 0.01s\n").records
