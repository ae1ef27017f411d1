import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox.reader.formats.choose import parse
from sandbox.reader.formats.tables import delimited as csv_format
from tests.sandbox.reader.formats.orders import delimited, rows_of
from tests.sandbox.reader.formats.reading import doubted_numbers, outline
from tests.sandbox.reader.formats.samples import each


def column(cells, delimiter=","):
    rows = [{"name": f"row {n}", "amount": cell, "note": "x"} for n, cell in enumerate(cells)]
    return [row["amount"] for row in rows_of(parse(delimited(rows, delimiter)))]


@pytest.mark.parametrize(
    ("cells", "delimiter", "values"),
    [
        (["1", "#N/A", "", "2.5"], ",", [1, "#N/A", None, 2.5]),
        (["90210", "01067"], ",", ["90210", "01067"]),
        (["1,234.50", "1,000"], ",", [1234.5, 1000]),
        (["1.234,50", "1.000"], ";", [1234.5, 1000]),
        (["$1,200.00", "-$3.50"], ",", [1200, -3.5]),
        (["$3", "€4"], ",", ["$3", "€4"]),
        (["1,5", "2.5"], ";", ["1,5", "2.5"]),
        (["+14155550100", "+14155550101"], ",", ["+14155550100", "+14155550101"]),
        (["$4.00", "(5.00)", "−3", "$(1,200)", "$-2", "(7)"], ",", [4, -5, -3, -1200, -2, -7]),
        (["4,50 €", "(5,00 €)"], ";", [4.5, -5]),
        (["(1)", "(2)"], ",", ["(1)", "(2)"]),
        (["1E5", "2E3", "104"], ",", ["1E5", "2E3", "104"]),
        (["1e5", "7b2", *["104"] * 10], ",", ["1e5", "7b2", *["104"] * 10]),
        (["1E5", "2.5E3"], ",", [1e5, 2500]),
        (["1e5", "200"], ",", [1e5, 200]),
        (["NA", "EU"], ",", ["NA", "EU"]),
    ],
)
def test_a_column_is_numbers_only_when_all_of_it_clearly_is(cells, delimiter, values):
    assert column(cells, delimiter) == values


def test_an_ambiguous_mark_is_kept_as_text_and_reported():
    document = parse("item;amount;note\na;1.234;x\nb;2.500;y\n")
    assert [row["amount"] for row in rows_of(document)] == ["1.234", "2.500"]
    assert "amount" in document.notices[0]


def test_mixed_currencies_are_kept_as_text_and_reported():
    assert "amount" in parse("item,amount,note\na,$3,x\nb,€4,y\n").notices[0]


@pytest.mark.parametrize("item", ["- id: 1\n  seat: {}\n", "<i><id>1</id><seat>{}</seat></i>"])
def test_a_code_with_an_e_is_text_in_nested_data_too(item):
    seats = ["1E5", "7A1", "2B2", "3C3"]
    text = "".join(map(item.format, seats))
    document = parse(f"<r>{text}</r>" if "<" in text else text)
    assert [row["seat"] for row in rows_of(document)] == seats


def test_another_column_can_settle_the_mark():
    assert rows_of(parse("item;amount;rate\na;1.234;0,5\nb;2.500;1\n"))[0]["amount"] == 1234


@given(st.lists(st.text('ab ,;"\né', min_size=1).map("x{}x".format), min_size=2, max_size=8))
def test_quoted_cells_read_back_as_the_csv_module_wrote_them(cells):
    rows = [{"first": None, "text": cell, "n": n} for n, cell in enumerate(cells)]
    assert rows_of(csv_format.parse(delimited(rows))) == rows


def test_a_stray_quote_or_cell_costs_one_row_at_most():
    good = "".join(f"{n},bolt,{n}\n" for n in range(20))
    document = parse(f'id,part,size\n{good}20,"open,3\n21,nut,5,extra\n{good}')
    assert (len(document.records), document.unparsed) == (41, 1)
    assert [record.text for record in document.loose] == ["21,nut,5,extra"]


def test_rows_of_units_and_totals_are_shown_but_not_counted():
    rows = "".join(f"bolt {n},{n},2\n" for n in range(8))
    document = parse(f"part,mass,price\n,kg,EUR\n{rows}Total,28,16\n")
    assert [row["mass"] for row in rows_of(document)] == list(range(8))
    assert [notice.split('"')[1] for notice in document.notices] == [",kg,EUR", "Total,28,16"]
    assert len(parse(f"part,mass,price\n,-,$\n{rows}").records) == 8
    assert len(parse(f"part,mass,price\nnut,-,free\n{rows}").records) == 9


@pytest.mark.parametrize(
    ("first", "last", "count", "is_doubted"),
    [
        ("", "Total (8 parts),36,20.00", 8, False),
        ("", "合計,36,20.00", 8, False),
        ("", ",36,", 8, False),
        ("", "**Total**,**36**,", 8, False),
        ("", "Total,4.5,20.01", 8, False),
        ("All parts,36,20.00\n", "", 8, False),
        ("", "Subtotal,36,20\nnut,1,1\nwasher,2,1\nSubtotal,3,2\nTotal,39,22", 10, False),
        ("", "Total Recall,7,3", 9, False),
        ("", "girder,36,900", 9, False),
        ("", "Total,99,99", 9, True),
        ("nut,pending,pending\n", "", 9, False),
    ],
)
def test_a_total_is_a_row_that_equals_the_sum(first, last, count, is_doubted):
    rows = "".join(f"bolt {n},{n},2.50\n" for n in range(1, 9))
    document = parse(f"part,mass,price\n{first}{rows}{last}\n")
    assert (len(document.records), bool(document.doubts)) == (count, is_doubted)


def test_a_first_row_of_data_is_not_taken_for_a_header():
    assert rows_of(parse("1,ana,3.5\n2,bo,4\n3,cy,5\n"))[0] == {"c1": 1, "c2": "ana", "c3": 3.5}


def test_blank_and_repeated_names_are_told_apart():
    assert list(parse(",name,name\n1,a,b\n2,c,d\n").columns) == ["c1", "name", "name_2"]


def test_bars_in_cells():
    escaped = parse("| a | b |\n|---|---|\n| x \\| y | - |\n| - | - |\n")
    assert rows_of(escaped) == [{"a": "x | y", "b": "-"}, {"a": "-", "b": "-"}]
    aligned = parse(" a     | b\n-------+---\n x | y | 1\n z     | 2\n")
    assert rows_of(aligned) == [{"a": "x | y", "b": 1}, {"a": "z", "b": 2}]


def test_a_psql_value_of_several_lines_is_one_row():
    text = " id | body  | n\n----+-------+---\n  1 | one  +| 5\n    | two   | \n  2 | three | 6\n"
    assert [row["body"] for row in rows_of(parse(text))] == ["one\ntwo", "three"]


def test_aligned_cells_may_be_empty_or_hold_spaces():
    header = "CONTAINER ID   STATUS        PORTS    NAMES\n"
    rows = "ab12cd34ef56   Up 2 hours    80/tcp   web\nab12cd34ef57   Exited (1)             job\n"
    assert rows_of(parse(header + rows * 4))[1] == {
        "CONTAINER ID": "ab12cd34ef57",
        "STATUS": "Exited (1)",
        "PORTS": None,
        "NAMES": "job",
    }


@pytest.mark.parametrize("row", ["東京太郎  大阪      5\n", "東京太郎      大阪        5\n"])
def test_wide_characters_are_padded_by_width_or_by_count(row):
    document = parse("NAME      CITY      N\n" + (row + "ana       Oslo      7\n") * 4)
    assert rows_of(document)[0] == {"NAME": "東京太郎", "CITY": "大阪", "N": 5}


def test_a_wide_number_may_push_a_ps_row_along():
    header = "USER   PID %CPU    VSZ TTY COMMAND\n"
    rows = "root     1  0.1   6876 ?   init --quiet\nana    212 12.5 1234567890 ?   node app.js\n"
    assert rows_of(parse(header + rows * 4))[1] == {
        "USER": "ana",
        "PID": 212,
        "%CPU": 12.5,
        "VSZ": 1234567890,
        "TTY": "?",
        "COMMAND": "node app.js",
    }


def test_quotes_in_an_unquoted_tsv_swallow_no_rows():
    titles = ["Intro", '"Weird Al', "Two", 'Mix 12"', *["More"] * 6]
    lines = "".join(f"{n}\t{title}\t3\n" for n, title in enumerate(titles))
    rows = rows_of(parse(f'id\ttitle\tn\n{lines}10\t"Two\nlines"\t3\n'))
    assert [row["title"] for row in rows] == [*titles, "Two\nlines"]


def test_a_delimiter_that_ends_only_the_rows_keeps_the_header():
    rows = rows_of(parse("id,name,n\n" + "\n".join(f"{n},bolt,5," for n in range(8))))
    assert rows[7] == {"id": 7, "name": "bolt", "n": 5}


def test_a_name_in_a_wide_header_may_have_a_colon():
    header = "   ncalls  tottime  percall  cumtime file:line\n"
    lines = "".join(f"{n**4:9}    0.041    0.001    6.512 a.py:{n}\n" for n in range(12))
    assert rows_of(parse(header + lines))[11]["file:line"] == "a.py:11"


def test_a_second_table_is_not_read_under_the_first_ones_header():
    pods = "".join(f"web-{n:<4} 1/1    Running\n" for n in range(70))
    document = parse(f"NAME     READY  STATUS\n{pods}\nNAME     READY  AGE\napi      0/3    5d\n")
    assert len(document.records) == 70
    assert "api      0/3    5d" in outline(document)["Other lines"]


def test_tags_and_message_ids_keep_their_zeros():
    rows = rows_of(parse("tag,thread,n\n3.10,1700000001.000100,1\n3.1,1700000002.000200,2\n"))
    assert rows[0] == {"tag": "3.10", "thread": "1700000001.000100", "n": 1}


PSQL = " id | body  \n----+-------\n  1 | one  +\n    | --    \n  2 | two   \n(2 rows)\n\n"


def test_a_second_result_is_a_table_of_its_own():
    document = parse(PSQL + " n | m \n---+---\n 7 | 8 \n(1 row)\n")
    assert [row["body"] for row in rows_of(document)] == ["one\n--", "two"]
    assert ([table.size for table in document.tables()], document.doubts) == ([2, 1], [])


def test_a_footer_that_counts_other_rows_is_a_doubt():
    assert doubted_numbers(parse(PSQL.replace("(2", "(3"))) == [[3, 2]]


@pytest.mark.parametrize(
    "record",
    [
        "-[ RECORD {n} ]\nid   | {n}\nbody | a | b+\n     | c\n",
        "*" * 27 + " {n}. row " + "*" * 27 + "\n  id: {n}\nbody: a | b\nc\n",
    ],
)
def test_an_expanded_result(record):
    assert rows_of(parse(each(2, record))) == [{"id": n, "body": "a | b\nc"} for n in (1, 2)]


def test_the_lines_between_two_rules_of_a_grid_are_one_row():
    rule = "+----+------+\n"
    text = f"{rule}| id | note |\n{rule}" + each(5, "| {n}  | one  |\n|    | two  |\n" + rule)
    assert rows_of(parse(text)) == [{"id": n, "note": "one\ntwo"} for n in range(1, 6)]


def test_a_mark_or_an_index_is_not_glued_to_the_first_column():
    units = each(7, "  {name}.service loaded    active\n") + "● x.service   not-found dead\n"
    legend = "\nLOAD   = Whether it was loaded.\nSUB    = Its state.\n\n8 loaded units listed.\n"
    document = parse(f"  UNIT        LOAD      SUB\n{units}{legend}")
    assert (rows_of(document)[-1]["UNIT"], document.doubts) == ("x.service", [])
    frame = parse("   id  name\n" + each(8, "{n}   7   {name}\n"))
    assert rows_of(frame)[0] == {"c1": 1, "id": 7, "name": "aaa"}


def test_a_name_of_two_words_over_cells_set_flush_right():
    header = "Id   State   Recv-Q  Peer Address:Port\n"
    document = parse(header + each(8, "tcp  LISTEN  {n}            0.0.0.0:*\n"))
    assert rows_of(document)[0]["Peer Address:Port"] == "0.0.0.0:*"


def test_a_column_may_be_empty_in_the_first_rows():
    rows = "init     1      root\n" * 400 + "java    77   78 ana\n" * 9
    assert rows_of(parse("COMMAND PID TID USER\n" + rows))[-1]["TID"] == 78


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("id,city,n,m\n" + each(20, "{n},Oslo,1,2\n") + "21,1,2\n" * 3, "Cells are missing in 3"),
        ("Ana,Oslo,Red\n" + each(9, "A{name},B{name},C{name}\n"), "looks like the others"),
        ("id,n,m\n" + each(30, "{n},1,2\n") + "key,a,b\n" + each(9, "{n},1,2\n"), "key a b"),
    ],
)
def test_what_a_csv_leaves_open_is_a_doubt(text, doubt):
    assert doubt in parse(text).doubts[0]


def test_a_first_row_of_ids_is_no_header():
    assert len(parse(each(9, "ORD-{n},{name},x{name}\n")).records) == 9


@pytest.mark.parametrize(
    ("cells", "doubt"),
    [
        (["3.1", "3.9", "3.10"], "has 3.1 and 3.10"),
        (["50%", "0.5", "20%"], "mixes percentages"),
        (["1", "10", "3.10", "3.25"], None),
        (["0", "5%", "50%"], None),
    ],
)
def test_what_a_column_loses_as_numbers_is_doubted(cells, doubt):
    rows = [{"name": f"row {n}", "py": cell, "note": "x"} for n, cell in enumerate(cells * 5)]
    doubts = parse(delimited(rows, ",")).doubts
    assert [doubt in each for each in doubts] == [True] * bool(doubt)


def test_an_aligned_table_without_a_header_keeps_its_first_row():
    document = parse("".join(f"svc-{n:<4} running   {n}m\n" for n in range(1, 301)))
    assert len(document.records) == 300
    assert document.records[0].fields == {"c1": "svc-1", "c2": "running", "c3": "1m"}
