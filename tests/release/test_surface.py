import tomllib

import jsonschema
import pytest

from policies.file.validation import policy_schema
from tests.release.surface import ROOT, SNAPSHOT, generated, surface


def test_nothing_released_was_removed_or_changed():
    broken = set(SNAPSHOT.read_text(encoding="utf-8").splitlines()) - set(surface().splitlines())
    assert not broken, "Programs written against an earlier release rely on these."


def test_written_files_follow_the_code():
    stale = [path.name for path, text in generated().items() if path.read_text("utf-8") != text]
    assert not stale, "Run `make snapshots`, and read the diff."


@pytest.mark.parametrize(
    "example", sorted((ROOT / "examples").glob("*.toml")), ids=lambda p: p.name
)
def test_the_schema_accepts_the_examples_and_not_a_misspelling(example):
    validator = jsonschema.Draft7Validator(policy_schema())
    table = tomllib.loads(example.read_text(encoding="utf-8"))
    validator.validate(table)
    next(iter(table["upstreams"].values()))["comand"] = "x"
    assert not validator.is_valid(table)


@pytest.mark.parametrize(("typed", "offered"), [("ins", "install"), ("stats --si", "--since")])
def test_the_shell_completes_commands_and_options(cli, typed, offered):
    line = {"COMP_WORDS": f"ctx-gateway {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert f"plain,{offered}" in cli(env={"_CTX_GATEWAY_COMPLETE": "bash_complete", **line}).stdout
