"""Real tools' recorded output, through a real gateway. See docs/accuracy.md."""

import pytest

from tests.accuracy import replay
from tests.accuracy.answers import ANSWERS
from tests.accuracy.replay import RECORDINGS, SNAPSHOTS
from tests.support.wire import handle_of, text_of


@pytest.fixture(scope="module")
def gateway(module_scratch):
    with module_scratch.serve(replay.POLICY) as gateway:
        yield gateway


@pytest.fixture(scope="module")
def first_replies(gateway):
    return replay.first_replies(gateway)


def every_check():
    for name, checks in ANSWERS.items():
        for number, check in enumerate(checks, 1):
            kind = type(check).__name__.lower()
            yield pytest.param(name, check, id=f"{name}-{number}-{kind}")


@pytest.mark.parametrize(("name", "check"), list(every_check()))
def test_the_answer_is_right(gateway, first_replies, name, check):
    check.run(gateway, first_replies[name])


@pytest.mark.parametrize("name", RECORDINGS)
def test_the_result_is_stored_and_reads_back_exactly(gateway, first_replies, name):
    handle = handle_of(first_replies[name])
    assert handle, "the recording is too small to be stored"
    assert gateway.read_whole(handle) == text_of(RECORDINGS[name].result)


@pytest.mark.parametrize("name", RECORDINGS)
def test_the_first_reply_matches_its_snapshot(first_replies, name):
    expected = (SNAPSHOTS / f"{name}.txt").read_bytes().decode()
    actual = replay.snapshot(first_replies[name])
    assert actual == expected, "If the new reply is better, run `make snapshots`."


def test_every_recording_has_answers_and_a_snapshot():
    assert RECORDINGS.keys() == ANSWERS.keys() == {path.stem for path in SNAPSHOTS.glob("*.txt")}
