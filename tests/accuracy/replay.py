"""Plays the recordings through a real gateway. As a script, it rewrites the snapshots."""

import json
import sys
import tempfile
from pathlib import Path

from store.sources import HANDLE
from tests.accuracy import playback
from tests.support.scratch import Scratch, upstream
from tests.support.wire import text_of

SNAPSHOTS = Path(__file__).with_name("snapshots")
RECORDINGS = playback.load()
# By default, diffs and code of this size would pass whole, and their digests would go untested.
POLICY = "results.code_threshold = 10000\nsearch.throttle = false\n" + upstream(
    "recorded", [sys.executable, playback.__file__]
)


def first_replies(gateway):
    """Make every recorded call, always in the same order, and return the replies by name."""
    return {
        name: gateway.call(f"recorded__{recording.tool}", **recording.arguments)
        for name, recording in RECORDINGS.items()
    }


def snapshot(reply):
    """A reply as text: its content, then its other fields. The random handles are replaced."""
    others = {key: value for key, value in reply.items() if key != "content"}
    text = f"{text_of(reply)}\n\n---\n{json.dumps(others, ensure_ascii=False, sort_keys=True)}\n"
    return HANDLE.sub("HANDLE", text)


def main():
    with tempfile.TemporaryDirectory() as root, Scratch(Path(root)).serve(POLICY) as gateway:
        replies = first_replies(gateway)
    for old in SNAPSHOTS.glob("*.txt"):
        old.unlink()
    for name, reply in replies.items():
        (SNAPSHOTS / f"{name}.txt").write_bytes(snapshot(reply).encode())


if __name__ == "__main__":
    main()
