"""What holds without the extra `semantic`, or without its model."""

import re
import subprocess
import sys
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.file.model import DEFAULT_MODEL
from sandbox.meaning.model import locate, missing_libraries
from sandbox.reader.formats.choose import parse_lines
from sandbox.reader.search.index import Index
from sandbox.reader.search.meaning import passages_of
from tests.release.surface import ROOT
from tests.support.scratch import write

LIBRARIES = ["huggingface_hub", "numpy", "onnxruntime", "tokenizers"]
# An entry of None makes a module both unfindable and unimportable.
WITHOUT_EXTRA = f"""
import atexit, sys
sys.modules.update(dict.fromkeys({LIBRARIES}))
atexit.register(lambda: print("embedder:", "sandbox.meaning.embedder" in sys.modules))
from gateway.cli import main
main()
"""


def without_extra(scratch, *arguments):
    command = [sys.executable, "-c", WITHOUT_EXTRA, *arguments]
    return subprocess.run(command, env=scratch.env, capture_output=True, encoding="utf-8")


def pretend_model(folder):
    write(folder / "model.onnx")
    write(folder / "tokenizer.json")


def test_only_the_extra_installs_the_libraries():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]

    def names(requirements):
        return {re.match(r"[\w-]+", each)[0].replace("-", "_") for each in requirements}

    assert names(project["optional-dependencies"]["semantic"]) == set(LIBRARIES)
    assert names(project["dependencies"]).isdisjoint(LIBRARIES)


def test_without_the_extra_words_answer_and_nothing_more_is_imported(scratch, policy):
    pretend_model(scratch.project / "model")
    policy('[search]\nmodel = "model"\n')
    write(scratch.project / "notes.md", "# Kitchen\n\nDescale the kettle.\n")
    for arguments in (["index", "notes.md"], ["search", "kettle"]):
        done = without_extra(scratch, *arguments)
        assert (done.returncode, done.stderr) == (0, "")
        assert done.stdout.endswith("embedder: False\n")
    assert "[semantic]" in without_extra(scratch, "fetch-model").stderr
    assert "[semantic]" in without_extra(scratch, "doctor").stdout


@pytest.mark.skipif(bool(missing_libraries()), reason="the extra `semantic` is not installed")
def test_doctor_names_the_command_that_fetches_the_model(cli, scratch):
    assert "ctx-gateway fetch-model" in cli("doctor").stdout
    assert not (scratch.data / "models").exists()


def test_a_project_cannot_stand_in_for_the_default_model(scratch):
    pretend_model(scratch.project / DEFAULT_MODEL)
    assert locate(DEFAULT_MODEL, scratch.places) is None
    assert locate(f"./{DEFAULT_MODEL}", scratch.places)


@given(st.lists(st.tuples(st.sampled_from(["word ", "é", "\n", " "]), st.integers(1, 1200))))
def test_passages_are_short_and_cover_their_records(runs):
    index = Index(parse_lines("".join(piece * count for piece, count in runs[:6])))
    passages = list(passages_of(index))
    assert all(len(text) < 1_100 for _, _, text in passages)
    for letter in "wé":
        in_records = sum(index.body(index.record(row)).count(letter) for row in range(index.size))
        assert sum(text.count(letter) for _, _, text in passages) >= in_records
