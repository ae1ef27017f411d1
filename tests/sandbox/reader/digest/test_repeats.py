"""A second run is compared with the first by its records."""

from sandbox.reader.digest.packer import pack
from sandbox.reader.digest.repeats import changes
from sandbox.reader.formats.choose import parse


def run(outcomes, seconds):
    lines = [f"tests/test_cart.py::{name} {outcome}" for name, outcome in outcomes.items()]
    failed = sum(outcome == "FAILED" for outcome in outcomes.values())
    return "\n".join(
        [
            "=== test session starts ===",
            *lines,
            f"=== {failed} failed, {len(lines) - failed} passed in {seconds}s ===\n",
        ]
    )


def lint(names, shift):
    lines = [f"app.py:{n + shift}:1: F821 Undefined name `{name}`" for n, name in enumerate(names)]
    return "\n".join([*lines, f"Found {len(names)} errors.\n"])


def said(before, after, is_same_call=True):
    section = changes(parse(before), parse(after), is_same_call)
    return section and "\n".join(pack([section], 2000, 2000))


TESTS = {f"test_{n}": "FAILED" if n < 3 else "PASSED" for n in range(12)}
NAMES = [f"name{n}" for n in range(12)]


def test_timings_are_no_change():
    assert said(run(TESTS, "1.10"), run(TESTS, "2.75")).endswith(
        "the same 12 tests, with the same outcomes"
    )


def test_tests_that_began_to_fail_come_first_and_vanished_ones_are_named():
    later = TESTS | {"test_0": "PASSED", "test_7": "FAILED", "test_new": "PASSED"}
    del later["test_11"]
    assert said(run(TESTS, "1.10"), run(later, "1.20")).splitlines() == [
        "Changes from the previous result: "
        "tests that went from passed to failed (1): tests/test_cart.py test_7",
        "tests that went from failed to passed (1): tests/test_cart.py test_0",
        "tests new and passed (1): tests/test_cart.py test_new",
        "tests no longer listed, had passed (1): tests/test_cart.py test_11",
    ]


def test_findings_that_only_moved_are_the_same():
    assert said(lint(NAMES, 1), lint(NAMES, 40)).endswith("the same 12 findings")


def test_a_second_finding_like_an_old_one_is_new():
    assert said(lint(NAMES, 1), lint([*NAMES, "name3"], 5)).endswith(
        "findings new (1): app.py F821 Undefined name `name3`"
    )


def test_each_part_of_a_mixed_text_is_compared():
    before = lint(NAMES, 1) + run(TESTS, "1.10")
    text = said(before, lint(NAMES[1:], 9) + run(TESTS, "3.00"))
    assert "findings gone (1): app.py F821 Undefined name `name0`" in text
    assert "the same 12 tests" in text


def test_a_run_of_other_tests_is_no_repeat():
    others = {f"other_{name}": outcome for name, outcome in TESTS.items()}
    assert said(run(TESTS, "1.10"), run(others, "1.10")) is None


def test_what_another_call_leaves_out_is_no_change():
    def matches(names):
        return "".join(f"src/{name}.py:7:    raise Bad({name})\n" for name in names)

    def listing(names):
        return "".join(f"-rw-r--r-- 1 ana ana 120 Jan  2 10:00 {name}.py\n" for name in names)

    for write in (matches, listing, "\n".join, lambda names: lint(names, 1)):
        assert said(write(NAMES), write(NAMES[1:]))
        assert said(write(NAMES), write(NAMES[1:]), is_same_call=False) is None


def test_an_outcome_is_news_whichever_call_ran_the_test():
    some = {name: TESTS[name] for name in list(TESTS)[:8]}
    assert said(run(TESTS, "1.10"), run(some, "1.20"), is_same_call=False) is None
    text = said(run(TESTS, "1.10"), run(some | {"test_0": "PASSED"}, "1.20"), is_same_call=False)
    assert text.endswith("tests that went from failed to passed (1): tests/test_cart.py test_0")


def test_a_line_that_a_message_names_may_move_too():
    twice = 'a.py:{0}: error: Name "f" already defined on line {0}  [no-redef]\n'
    assert said(twice.format(3) * 2, twice.format(9) * 2).endswith("the same 2 findings")
