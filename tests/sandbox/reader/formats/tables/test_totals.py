import random

import pytest

from sandbox.reader.formats.choose import parse
from tests.sandbox.reader.formats.orders import rows_of


def read(rows, header="group,item,n"):
    """The count of rows, the sum of `n`, and the notices. A slash ends a row."""
    document = parse("\n".join([header, *rows.split("/")]) + "\n")
    assert not document.doubts
    amounts = [row["n"] for row in rows_of(document)]
    return len(amounts), sum(amounts), " ".join(document.notices)


@pytest.mark.parametrize(
    ("rows", "quoted"),
    [
        ("x,a,12/x,b,30/x,Total Care,42/x,c,7", None),
        ("x,a,1.25/x,b,3.10/x,Dim sum,4.35/x,c,7", None),
        ("x,a,1/x,b,2/x,c,3", None),
        ("x,Poor,1/x,Good,5/x,Average,3", "Average"),
        ("x,a,1/x,b,2/x,Dim sum,3/x,c,1/x,d,1/x,Dim sum,2/x,e,4", "Dim sum"),
        ("x,a,12/x,b,30/x,Total Care,42", "Total Care"),
        ("x,Shell,12/x,BP,30/x,Total,42/x,Eni,7", "x,Total,42"),
        ("x,a,12/x,b,30/x,Subtotal,50/x,c,7", "Subtotal"),
    ],
)
def test_a_row_that_may_be_a_sum_by_chance_is_counted(rows, quoted):
    count, _, notices = read(rows)
    assert count == len(rows.split("/"))
    assert quoted in notices if quoted else not notices


@pytest.mark.parametrize(
    "rows",
    [
        "N,a,10/N,b,25/N,Subtotal,35/S,c,7/S,d,9/S,Subtotal,16/Grand total,,51",
        "N,a,10/N,b,25/N,N total,35/S,c,7/S,d,9/S,S total,16",
        "N,a,10/N,b,25/N,c,7/N,Subtotal,42/S,d,9/S,Subtotal,9",
        "N,Total,35/N,a,10/N,b,25/S,Total,16/S,c,7/S,d,9",
        "All,Total,51/N,a,10/N,b,25/N,Subtotal,35/S,c,7/S,d,9/S,Subtotal,16",
        "x,a,10/x,b,25/x,c,7/,Subtotal,42/x,Tax,9/,Total,51",
        "x,a,10/x,b,11/x,Total Care,21/x,c,9/,Total,51",
    ],
)
def test_totals_of_any_level_are_left_out_and_quoted(rows):
    count, total, notices = read(rows)
    assert (count, total) == (4, 51)
    assert "total" in notices.partition('"')[2].lower()


@pytest.mark.parametrize("seed", range(10))
def test_a_report_of_nested_groups_sums_to_its_grand_total(seed):
    chance, lines, amounts = random.Random(seed), [], []
    for region in "NSEW":
        start = len(amounts)
        for _ in range(chance.randint(1, 4)):
            group = [chance.randint(1, 9999) / 100 for _ in range(chance.randint(1, 6))]
            lines += [f"{region},shop,{amount:.2f}" for amount in group]
            lines.append(f"{region},Subtotal,{sum(group):.2f}")
            amounts += group
        lines.append(f"{region} total,,{sum(amounts[start:]):.2f}")
    count, total, notices = read("/".join([*lines, f"Total,,{sum(amounts):.2f}"]))
    assert (count, total) == (len(amounts), sum(amounts))
    assert len(notices) < 200


def test_a_total_without_a_label_is_quoted():
    rows = "/".join(f"x,deposit,{amount}" for amount in range(101, 110))
    count, _, notices = read(f"{rows}/x,Payout,945")
    assert (count, "x,Payout,945" in notices) == (9, True)


@pytest.mark.parametrize("price", ["5", "4.71", "", "9"])
def test_a_total_need_not_sum_every_column(price):
    assert read(f"a,10,2/b,20,4/c,5,9/Total,35,{price}", "item,n,price")[:2] == (3, 35)


@pytest.mark.parametrize(
    ("first", "total", "value"),
    [("1,200", "1,567", 1567), ("1.200", "1.567", 1567), ("1,200", "368,200", 368.2)],
)
def test_a_total_settles_the_notation(first, total, value):
    rows = f"|--|--|/| a | {first} |/| b | 350 |/| c | 17 |/| **Total** | **{total}** |"
    assert read(rows, "| item | n |")[:2] == (3, value)


def test_a_total_may_have_been_summed_before_rounding():
    rows = "/".join(f"x,a,{whole}.33" for whole in range(13))
    assert read(f"{rows}/Total,,82.33")[0] == 13


@pytest.mark.parametrize(
    ("foot", "count"),
    [
        ("Total,,35/Average,,11.67", 3),
        ("Mean,,11.67/Total,,35", 3),
        ("Average,,11.67", 3),
        ("x,Average,8", 4),
        ("x,Average,8/Total,,43", 4),
    ],
)
def test_a_mean_at_the_foot_is_no_row(foot, count):
    assert read(f"x,a,10/x,b,20/x,c,5/{foot}")[0] == count


def test_a_total_of_a_second_table_is_quoted_too():
    first = " a | b\n---+---\n x | 1\n y | 2\n(2 rows)\n\n"
    second = " k     | n\n-------+---\n x     | 1\n y     | 2\n Total | 3\n(3 rows)\n"
    assert "Total | 3" in " ".join(parse(first + second).notices)
