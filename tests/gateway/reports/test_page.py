"""The insight page in real Chromium."""

import re
import shutil
import time

import pytest

from gateway.reports import page
from policies.file.model import Accounting, Upstream
from store.health import UpstreamState
from store.ledger.texts import Texts
from store.sources import Origin

pytestmark = pytest.mark.third_party

MARKUP = '"><img src=x onerror=document.title=1></script><b>'


@pytest.fixture(scope="module")
def chromium():
    sync_api = pytest.importorskip("playwright.sync_api")
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if program is None:
        pytest.skip("Chromium is not installed")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def show(chromium):
    """Opens a report. Afterwards nothing but the file was loaded, and nothing went wrong."""
    context = chromium.new_context(offline=True)
    tab, requests, problems = context.new_page(), set(), []
    tab.on("request", lambda request: requests.add(request.url))
    tab.on("console", lambda message: problems.append(message.text))
    tab.on("pageerror", problems.append)

    def show(report, project="shop"):
        tab.goto(page.write(report, project).as_uri())
        return tab

    yield show
    assert (requests, problems) == ({tab.url}, [])
    context.close()


@pytest.fixture
def traffic(add, store):
    add("up__small", 900, 900, at=time.time() - 5 * 86_400)
    add("up__large", 2_000_000, 2_000)
    add("up__losing_and_with_a_name_that_goes_on_and_on_and_on", 11_000, 13_000)
    store.ledger.record_listing("s", None, {"": (0, 5_000), "up": (9_000, 4_000)})
    store.health.record(UpstreamState("late", time.time(), "down", 0, "noise\n" * 99 + "the cause"))
    store.ledger.flush()
    store.sources.save("text", Origin("up__large", "a label"))


def section(tab, title):
    return tab.locator("section", has=tab.get_by_role("heading", name=title))


def test_every_part_is_there(traffic, report, show):
    tab = show(report(upstreams={"late": Upstream("late")}))
    assert tab.locator(".column").count() == 6
    assert "9.0 KB" in section(tab, "Catalogue").inner_text()
    assert "down" in section(tab, "Upstream health").locator("tr", has_text="late").inner_text()
    assert tab.locator("main > section").first.inner_text().endswith("the cause")
    assert section(tab, "Tools").locator("tfoot td").all_inner_texts()[3] == "3"
    assert "a label" in section(tab, "Largest payloads").inner_text()
    assert section(tab, "Tools").locator("td.lost").all_inner_texts()[:2] == ["-2.7k", "-2.0 KB"]
    assert tab.locator(".card h2").first.text_content() == "Priced"


def test_columns_sort_by_value_not_by_text(traffic, report, show):
    tools = section(show(report()), "Tools")

    def after_clicking(heading):
        tools.get_by_role("button", name=heading).click()
        return [name[4:7] for name in tools.locator("tbody th").all_inner_texts()]

    assert after_clicking("Net") == ["lar", "sma", "los"]
    assert after_clicking("Net") == ["los", "sma", "lar"]
    assert after_clicking("Delivered") == ["los", "lar", "sma"]
    assert after_clicking("Tool") == ["lar", "los", "sma"]


def test_it_follows_the_theme_and_fits_a_phone(traffic, report, show):
    tab = show(report())
    tab.set_viewport_size({"width": 360, "height": 700})
    for scheme, ink_is_light in (("light", False), ("dark", True)):
        tab.emulate_media(color_scheme=scheme)
        ink, paper = tab.evaluate(
            "['color', 'backgroundColor'].map("
            "name => +getComputedStyle(document.body)[name].match(/\\d+/)[0])"
        )
        assert (ink - paper if ink_is_light else paper - ink) > 180
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    tab.wait_for_selector("section.scrolls")


def test_names_stay_text(add, store, report, show):
    add(MARKUP, 10_500, 9_000, upstream=MARKUP, stored_bytes=10_500)
    add(MARKUP, called="ctx_read", retrieved_bytes=100, upstream=MARKUP)
    store.ledger.record_listing("s", None, {MARKUP: (9, 9)}, {MARKUP: MARKUP})
    store.ledger.flush()
    store.health.record(UpstreamState(MARKUP, 0, "down", 0, MARKUP))
    handle = store.sources.save(MARKUP, Origin(MARKUP, MARKUP, "s", MARKUP)).handle
    add(MARKUP, session=MARKUP, stored_handles=[handle], texts=Texts(MARKUP, MARKUP, [MARKUP]))

    settings = {
        "accounting": Accounting(price=1, currency=MARKUP),
        "upstreams": {MARKUP: Upstream()},
    }
    tab = show(report(**settings), MARKUP)
    tab.locator("summary").first.click()
    tab.wait_for_selector(".sides")
    assert tab.locator(".sides pre").all_inner_texts() == [MARKUP, MARKUP]
    assert tab.locator("img, b").count() == 0
    assert tab.title().startswith(MARKUP)
    for title in ("Tools", "Catalogue", "Upstream health", "Largest payloads", "Advice"):
        assert MARKUP in section(tab, title).inner_text()


def test_an_empty_page_says_how_to_begin(report, show):
    assert "ctx-gateway init" in show(report()).inner_text("main")


def test_what_was_not_measured_is_not_a_saving_and_an_empty_period_says_so(add, report, show):
    add("up__old", 9, 9, at=1e9)
    assert show(report()).locator(".card strong.zero").count() == 1
    assert "--since" in show(report(since=2e9)).inner_text("main")


def test_calls_come_a_page_at_a_time_and_can_be_narrowed(add, store, report, show):
    handle = store.sources.save("the raw text", Origin("up__big", "label")).handle
    add("up__big", 12, 5, session="old", stored_handles=[handle], texts=Texts({}, "the digest"))
    for n in range(60):
        add("up__small", 9, 9, texts=Texts({"city": f"town{n}"}, "fine"))
    tab = show(report())
    tab.click("#more")
    assert re.findall(r"\d+", tab.inner_text("#count")) == ["50", "61"]
    tab.fill("#filter", "SMALL town59")
    assert tab.locator("summary").count() == 1
    tab.fill("#filter", "")
    tab.select_option("#session", index=2)
    tab.locator("summary").click()
    tab.wait_for_selector(".sides")
    assert tab.locator(".sides pre").all_inner_texts() == ["the digest", "the raw text"]
