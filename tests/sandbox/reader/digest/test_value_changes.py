import json

from sandbox.reader.digest.repeats import changes
from sandbox.reader.formats.choose import parse
from tests.sandbox.reader.formats.reading import items


def told(before, after):
    found = changes(*(parse(json.dumps(value, indent=1)) for value in (before, after)))
    return found and items(found)


def run(failing, slowness):
    def case(file, n):
        status = "failed" if (file, n) in failing else "passed"
        return {"title": f"adds {n} items", "status": status, "duration": n + slowness}

    return [{"name": f"{f}.test.js", "cases": [case(f, n) for n in range(9)]} for f in "abc"]


def report(rules, shift):
    found = [{"rule": f"R{n}", "message": f"Name {n} is unused", "line": n + shift} for n in rules]
    return {"findings": found}


def test_a_nested_test_that_began_to_fail_leads_and_timings_are_only_counted():
    assert told(run({("a", 1)}, 0), run({("b", 4)}, 3)) == [
        "b.test.js > adds 4 items: status passed → failed",
        "a.test.js > adds 1 items: status failed → passed",
        "and 27 times or positions: duration",
    ]


def test_findings_that_only_moved_are_no_news():
    assert told(report(range(20), 0), report(range(1, 21), 7)) == [
        "new in findings: R20 Name 20 is unused",
        "gone in findings: R0 Name 0 is unused",
        "and 19 times or positions: line",
    ]


def test_one_changed_time_is_shown_and_so_is_the_envelope():
    events = [{"id": n, "title": f"Talk {n}", "start": "09:00"} for n in range(20)]
    later = [event | {"start": "11:30"} if event["id"] == 7 else event for event in events]
    assert told({"state": "draft", "events": events}, {"state": "final", "events": later}) == [
        "state draft → final",
        "7 Talk 7: start 09:00 → 11:30",
    ]


def test_the_next_page_is_not_a_repeat():
    assert told(report(range(20), 0), report(range(20, 40), 0)) is None
