import pytest

from policies.base.errors import UserError
from sandbox.reader.formats.choose import parse
from sandbox.reader.formats.model import ReadingHints
from sandbox.reader.formats.origins import suggested_formats
from sandbox.reader.formats.registry import formats
from tests.sandbox.reader.formats.samples import each, samples

CSV = "id,name,size\n" + "".join(f"{n},part{n},{n * 3}\n" for n in range(9))


def test_a_named_format_overrides_the_choice():
    assert len(parse(CSV).records) == 9
    assert len(parse(CSV, ReadingHints(format="lines")).records) == 10
    assert parse(CSV, ReadingHints(format="Text")).format == "text"


def test_a_named_format_is_still_verified():
    text = CSV + "(12 rows)\n"
    assert parse(text, ReadingHints(format="csv")).doubts


@pytest.mark.parametrize(("name", "cause"), [("excel", "no format"), ("json", "cannot be read")])
def test_a_format_that_will_not_do_is_refused_with_the_others(name, cause):
    with pytest.raises(UserError, match=f"{cause}.*{name}.*csv.*lines"):
        parse(CSV, ReadingHints(format=name))


@pytest.mark.parametrize(
    ("hints", "names"),
    [
        (ReadingHints(file_name="https://example.com/a/README.md?raw=1"), ["markdown"]),
        (ReadingHints(command="head -n 50 data/a.CSV"), ["csv"]),
        (ReadingHints(command="cd app && python -m pytest -q"), ["pytest"]),
        (ReadingHints(command="treetop a.csv"), []),
    ],
)
def test_a_command_or_a_file_name_suggests_formats(hints, names):
    assert suggested_formats(hints) == names
    assert set(names) <= set(formats())


def test_a_misleading_name_changes_nothing():
    assert parse(CSV, ReadingHints(command="git log", file_name="a.json")).format == "CSV"


def test_a_suggestion_does_not_displace_a_format_that_knows_more():
    requests = samples(12)["access_log"]
    assert "status" in parse(requests, ReadingHints(command="docker logs web")).columns


def test_a_markdown_file_keeps_its_sections():
    text = each(9, "## {name}\n\n**Type**: text\n**See**: https://example.com/{n}\n\n")
    assert parse(text).format == "list"
    assert parse(text, ReadingHints(file_name="options.md")).format == "Markdown"
