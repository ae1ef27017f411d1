import pytest

from gateway.catalog.listing import signatures
from tests.gateway.catalog.samples import TRACKER, catalog, many, tool

FINDER = catalog({"up": TRACKER, "other": many(20)}).finder


@pytest.mark.parametrize(
    ("need", "best"),
    [
        ("show a ticket", "get_issue"),
        ("read the discussion on a bug", "get_issue_comments"),
        ("get rid of an issue", "delete_issue"),
        ("land a PR", "mergePullRequest"),
        ("squash", "mergePullRequest"),
        ("watching", "add_watcher"),
        ("isssue coments", "get_issue_comments"),
        ("東京の天気", "tenki"),
        ("up__get_issue", "get_issue"),
    ],
)
def test_a_need_in_other_words_finds_its_tool(need, best):
    assert FINDER.find(need)[0].definition["name"] == best


def test_the_word_as_typed_outranks_another_with_its_stem():
    tools = [tool("first", "Shows general facts."), tool("second", "Shows generated facts.")]
    finder = catalog({"up": tools}).finder
    assert [entry.name for entry in finder.find("generated")] == ["up__second", "up__first"]


@pytest.mark.parametrize("need", ["zebra", '"(*', "the"])
def test_an_unrelated_need_finds_nothing(need):
    assert FINDER.find(need) == []


def test_a_signature_is_enough_to_call_from():
    files = {"type": "array", "items": tool("", required=["path"], path="string")["inputSchema"]}
    state = {"anyOf": [{"enum": ["open", "shut"]}, {"type": "null"}]}
    push = tool(
        "push", "Push files. More.", required=["files"], note="string", state=state, files=files
    )
    line = signatures([catalog({"up": [push]}).entry("up__push")]).splitlines()[0]
    assert line == 'up__push(files:[{path}], note?, state?:"open"|"shut") Push files.'


def test_five_huge_tools_fit_1500_bytes():
    parameters = {f"parameter_no_{n}": "integer" for n in range(300)}
    tools = [
        tool(f"tool_{n}", "語" * 5_000, required=["parameter_no_299"], **parameters)
        for n in range(9)
    ]
    reply = signatures(catalog({"up": tools}).finder.find("tool"))
    assert len(reply.encode()) <= 1_500
    assert reply.count("(parameter_no_299:int, ") == reply.count(" more)") == 5


def test_parameters_count_through_references_and_unused_definitions_do_not():
    layout = tool("layout", view={"$ref": "#/$defs/view"})
    layout["inputSchema"]["$defs"] = {
        "view": {"properties": {"freeze": {}}},
        "unused": {"properties": {"zebra": {}}},
    }
    finder = catalog({"up": [layout]}).finder
    assert (len(finder.find("freeze")), len(finder.find("zebra"))) == (1, 0)


def test_one_thing_to_another_asks_for_a_conversion():
    names = ("convert_units", "navigate_page")
    finder = catalog({"up": [{"name": name, "inputSchema": {}} for name in names]}).finder
    assert [entry.name for entry in finder.find("miles to kilometres")] == ["up__convert_units"]
    assert [entry.name for entry in finder.find("navigate to page")] == ["up__navigate_page"]
