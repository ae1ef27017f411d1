import json

import pytest

from sandbox.reader.formats.choose import parse
from tests.sandbox.reader.formats.orders import ORDERS

HERE = len(ORDERS)
CURSOR = "Y3Vyc29yOnYyOpK5MjAyNC0wMS0wMQ"


def notice(value):
    notices = parse(value if isinstance(value, str) else json.dumps(value)).notices
    return notices[0].partition(": ")[2] if notices else None


@pytest.mark.parametrize(
    ("envelope", "sign"),
    [
        ({"has_more": True}, "has_more=true"),
        ({"IsTruncated": True}, "IsTruncated=true"),
        ({"isLast": False}, "isLast=false"),
        ({"nextPageToken": CURSOR}, "see nextPageToken"),
        ({"@odata.nextLink": "https://example.com/?skip=40"}, "see @odata.nextLink"),
        ({"response_metadata": {"next_cursor": CURSOR}}, "see response_metadata.next_cursor"),
        ({"metadata": {"continue": CURSOR}}, "see metadata.continue"),
        ({"_links": {"next": {"href": "/orders?page=2"}}}, "see _links.next"),
        ({"links": [{"rel": "next", "href": "/orders?page=2"}]}, "see links.next"),
        ({"pageInfo": {"hasNextPage": True, "endCursor": CURSOR}}, "pageInfo.hasNextPage=true"),
        ({"meta": {"total_pages": 3}}, "meta.total_pages=3"),
        ({"next": None, "previous": "https://example.com/?page=1"}, "see previous"),
        ({"total_count": 812}, f"{HERE} here, total_count=812"),
        ({"totalOrders": "812"}, f"{HERE} here, totalOrders=812"),
        ({"total": {"value": 812, "relation": "eq"}}, f"{HERE} here, total=812"),
    ],
)
def test_a_page_says_why_it_is_one_and_how_to_query_all(envelope, sign):
    advice = "ctx_query takes a list of the pages' handles as source"
    assert notice({"orders": ORDERS, **envelope}) == f"{sign}. {advice}."


@pytest.mark.parametrize(
    "envelope",
    [
        {"has_more": False, "next_cursor": None, "total": HERE},
        {"pageInfo": {"hasNextPage": False, "endCursor": CURSOR}},
        {"next": "", "previous": None, "total_pages": 1},
        {"nextSyncToken": CURSOR, "next_run": "2026-01-01"},
        {"total": 81200, "currency": "EUR"},
        {"usage": {"total": 9000}, "total_tokens": 9000},
        {"refunds": {"totalCount": 900, "pageInfo": {"hasNextPage": True}}},
    ],
)
def test_a_whole_listing_is_not_called_a_page(envelope):
    assert notice({"orders": ORDERS, **envelope}) is None


def test_pages_in_a_row_are_counted_together():
    page = json.dumps({"total": 2 * HERE, "orders": ORDERS})
    assert notice(f"{page}\n{page}") is None
    assert notice(page).startswith(f"{HERE} here")


def test_a_sentence_after_the_list_may_tell_of_the_next_page():
    assert notice(json.dumps(ORDERS) + "\nNext cursor: abc").startswith("Next cursor: abc.")
