import json
import uuid

import pytest

from sandbox.reader.formats.choose import parse
from tests.sandbox.reader.formats.reading import shown


def table(make, count=40):
    return parse(json.dumps([make(n) for n in range(count)]))


def opaque(n):
    return str(uuid.uuid5(uuid.NAMESPACE_URL, str(n)))


@pytest.mark.parametrize(
    ("make", "title"),
    [
        (
            lambda n: {"url": f"https://x/{n}", "id": 7000 + n, "number": n, "title": f"Bug {n}"},
            "3 Bug 3",
        ),
        (lambda n: {"id": n, "key": f"OPS-{n}", "fields": {"summary": f"Do {n}"}}, "OPS-3 Do 3"),
        (
            lambda n: {"year": 2000, "ean": f"A{n:04}", "film": f"The {n} steps"},
            "A0003 The 3 steps",
        ),
        (
            lambda n: {"kind": "AB"[n % 2], "metadata": {"uid": opaque(n), "name": f"web-{n}"}},
            "B web-3",
        ),
        (lambda n: {"first_name": f"Ana {n}", "last_name": "Lima"}, "Ana 3 Lima"),
        (lambda n: {"level": "info", "time": n, "trace_id": opaque(n), "msg": "ok"}, "3 ok"),
        (lambda n: {"score": n % 3, "why": f"Idea {n} " + "a" * 200}, "Idea 3 " + "a" * 50 + "…"),
        (lambda n: {"x": n % 2, "y": n % 5}, "1, 3"),
    ],
)
def test_a_title_is_what_a_person_would_cite(make, title):
    assert table(make).records[3].title == title


def test_every_top_level_key_comes_before_the_rest_of_the_nested_columns():
    document = table(lambda n: {"spec": {f"k{i}": n for i in range(300)}, "status": n})
    assert list(document.columns[:3]) == ["spec.k0", "status", "spec.k1"]


@pytest.mark.parametrize(
    ("state", "is_failing"),
    [
        *((state, True) for state in ("ERR", "ErrImagePull", "CreateContainerError", "OOMKilled")),
        *((state, True) for state in ("build_failed", "CrashLoopBackOff", "errored")),
        *((state, False) for state in ("ClusterRole", "deferred", "interrupted", "Transferred")),
    ],
)
def test_a_failure_is_a_word_of_the_state_and_not_some_of_its_letters(state, is_failing):
    document = table(lambda n: {"id": n, "state": "fine" if n else state})
    assert ("report a failure" in shown(document)) == is_failing
