import json
import re
import tomllib

import pytest

from gateway.reports.advice import advise
from policies.file.model import Accounting, Upstream
from store.ledger.texts import Texts

ROWS = json.dumps([{"id": n, "name": "spoon", "price": 3} for n in range(90)], indent=2)


@pytest.fixture
def digests(add):
    def digests(tool, size, follow_ups, count=6, **more):
        for _ in range(count):
            add(tool, size, 1_500, stored_bytes=size, **more)
            for _ in range(follow_ups):
                add(tool, called="ctx_read", retrieved_bytes=size // 2)

    return digests


def changes(report):
    return {item.place[1:]: item.value for item in advise(report)}


def test_a_threshold_rises_where_digests_lose_but_never_past_the_clients_cap(digests, report):
    digests("up__read_anyway", 18_000, follow_ups=2)
    digests("up__too_large", 70_000, follow_ups=2)
    digests("up__enough", 18_000, follow_ups=0)
    digests("Bash", 18_000, follow_ups=2, cap=10_000, upstream="hooks")
    assert changes(report()) == {("up__read_anyway", "threshold"): 20_000}
    assert changes(report(accounting=Accounting(client_cap=17_000))) == {}


def test_a_threshold_falls_where_digests_are_enough(digests, add, report):
    digests("up__enough", 18_000, follow_ups=0)
    for _ in range(6):
        add("up__enough", 7_000, 7_000)
        add("up__untried", 7_000, 7_000)
    (advice,) = advise(report())
    assert (advice.place[1], advice.value) == ("up__enough", 6_000)
    assert advice.gain == pytest.approx(6 * 3_000 / 3.4 * (1.25 + 3.3), rel=0.01)


def test_json_is_packed_unless_it_is_a_file(add, report):
    for _ in range(3):
        add("db__rows", len(ROWS), len(ROWS), texts=Texts({"sql": "x"}, ROWS))
        add("fs__cat", len(ROWS), len(ROWS), texts=Texts({"path": "x"}, ROWS))
    assert changes(report()) == {("db__rows", "pack"): "table"}


@pytest.mark.parametrize(("client", "deferred"), [("opencode", True), ("claude-code", False)])
def test_an_unused_upstream(store, report, client, deferred):
    store.ledger.record_listing("s", client, {"idle": (9_000, 8_000)})
    store.ledger.flush()
    found = changes(report(upstreams={"idle": Upstream("server")}))
    assert found == {("idle", "lazy"): True} | ({("idle", "mode"): "deferred"} if deferred else {})


@pytest.mark.sqlite
def test_tune_shows_a_diff_applies_it_and_then_has_no_more(digests, policy, cli, scratch):
    policy('# Mine.\n[upstreams.up]\ncommand = "server"\n')
    digests('up__a"[1]', 18_000, follow_ups=2)
    shown = cli("tune").stdout
    assert re.search(r"~\d+k? ", shown)
    assert "+threshold = 20000" in shown
    assert "threshold" not in scratch.places.user_policy.read_text()
    cli("tune", "--yes").check_returncode()
    text = scratch.places.user_policy.read_text()
    assert text.startswith("# Mine.")
    assert tomllib.loads(text)["tools"] == {'up__a"[[]1]': {"threshold": 20_000}}
    assert "threshold" not in cli("tune").stdout
