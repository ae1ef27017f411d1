"""Every row of the table is held to its own samples."""

import pytest

from sandbox.reader.formats.choose import parse
from sandbox.reader.formats.line_formats.table import LINE_FORMATS
from sandbox.reader.formats.registry import candidates
from tests.sandbox.reader.formats.reading import column, doubted_numbers, section, shown
from tests.sandbox.reader.formats.samples import samples

each_row = pytest.mark.parametrize("row", LINE_FORMATS, ids=lambda row: row.name)
REQUEST = '10.0.0.1 - - [01/Mar/2024:10:00:00 +0000] "GET /{} HTTP/1.1" {} 500\n'


@each_row
def test_each_sample_gives_its_values(row):
    for line, expected in row.samples.items():
        [record] = row.parse(line).records
        assert {name: record.fields[name] for name in expected} == expected


@each_row
def test_the_row_is_chosen_for_its_samples(row):
    text = "".join(f"{line}\n" for line in row.samples)
    assert next(candidates(text)).name == row.name
    document = parse(text)
    assert (column(document, "text"), document.doubts) == (list(row.samples), [])
    assert shown(document)


@each_row
def test_each_column_is_a_group_of_the_pattern(row):
    groups = (row.details or row.pattern).match(next(iter(row.samples))).groupdict()
    assert groups.keys() >= row.columns.keys()


def test_a_footer_is_no_record_and_is_checked():
    stat = (
        " a.py | 2 +-\n b.py | 1 -\n {} files changed, 1 insertion(+)\n delete mode 100644 b.py\n"
    )
    document = parse(stat.format(2))
    assert (column(document, "file"), document.doubts) == (["a.py", "b.py"], [])
    assert section(document, "Deleted") == ["b.py"]
    assert doubted_numbers(parse(stat.format(3))) == [[3, 2]]


def test_states_and_failures_come_from_every_line_of_a_long_text():
    fine = REQUEST.format("a", 200) * 10_000
    document = parse(fine + REQUEST.format("pay", 500) + fine)
    assert section(document, "status") == ["200 20000", "500 1"]
    assert section(document, "Failures") == ["01/Mar/2024:10:00:00 +0000 10.0.0.1 GET /pay 500"]


@pytest.mark.parametrize("line", ["10.0.0.1 - - [01/Ma", '0000] "GET /a HTTP/1.1" 200 500'])
def test_a_piece_of_a_record_is_doubted(line):
    whole = REQUEST.format("a", 200) * 20
    document = parse(f"{whole}{line}\n{whole}")
    assert (len(document.records), document.unparsed, len(document.doubts)) == (40, 1, 1)


def test_paths_that_repeat_are_not_measured():
    assert parse("200 /index.html\n404 /a.png\n" * 20).format == "text"


def test_another_output_with_blank_lines_is_a_part_of_its_own():
    document = parse(REQUEST.format("a", 200) * 30 + samples(6)["toml"])
    assert ([table.size for table in document.tables()], document.doubts) == ([30, 6], [])


def test_a_folder_that_all_paths_share_is_said_once():
    view = shown(parse("".join(f"{n:5} /srv/shop/src/part{n}.py\n" for n in range(900))))
    assert view.count("/srv/shop/src/") == 1
    assert "part899.py 899, part898.py 898" in view
    assert view.endswith("…")
