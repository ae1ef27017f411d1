"""Two replicas on one PostgreSQL database, with every request going to the other one."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.scratch import upstream
from tests.support.team import Visitor, add_user, team_gateway
from tests.support.wire import DEADLINE, handle_of, text_of

LOG = "".join(f"line {n} of the log\n" for n in range(1500))


@pytest.fixture(scope="module")
def url(postgres):
    return postgres.new_url()


@pytest.fixture(scope="module")
def start(module_scratch, url):
    policy = f'{upstream()}shared = true\n[store]\nurl = "{url}"\n'
    policy += "[http]\nusers = true\n[roles.dev]\n"
    with ExitStack() as running:
        yield lambda: running.enter_context(team_gateway(module_scratch, policy))


@pytest.fixture(scope="module")
def origins(start):
    return [start()[1] for _ in range(2)]


@pytest.fixture
def token(scratch, url, request):
    return add_user(scratch, request.node.name, "dev", url=url)


@pytest.mark.parametrize("stateless", [False, True])
def test_a_handle_works_on_any_replica(origins, token, stateless, scratch, url):
    user = Visitor(origins, token, stateless).greet()
    for _ in origins:
        handle = handle_of(user.call("up__echo", text=LOG))
        assert [user.text("ctx_read", source=handle, limit=40_000) for _ in origins] == [LOG] * 2
    assert handle in user.text("ctx_search", queries=["1499"])

    other = Visitor(origins, add_user(scratch, f"other {stateless}", "dev", url=url), stateless)
    other.headers = user.headers | other.headers  # With the first one's session id.
    assert all(other.call("ctx_read", source=handle)["isError"] for _ in origins)


def test_while_the_database_is_away_only_the_verified_get_in(
    origins, token, postgres, scratch, url, eventually
):
    user = Visitor(origins[0], token).greet()
    unseen = Visitor(origins[0], add_user(scratch, "unseen", "dev", url=url), stateless=True)
    postgres.stop()
    try:
        assert text_of(user.call("up__echo", text=LOG)).startswith(LOG)
        assert unseen.post("tools/list").status_code == 503
    finally:
        postgres.start()
    eventually(lambda: unseen.post("tools/list").status_code == 200)
    assert handle_of(user.call("up__echo", text=LOG))


def test_sigterm_lets_calls_finish_and_the_session_goes_on_elsewhere(start, origins, token):
    process, origin = start()
    user = Visitor(origin, token).greet()
    user.tools()
    with ThreadPoolExecutor() as threads:
        sleeping = threads.submit(user.text, "up__sleep", seconds=3)
        assert user.text("up__sleep", seconds=0.3) == "awake"  # By now the first has arrived.
        process.send_signal(signal.SIGTERM)
        assert sleeping.result() == "awake"
    assert process.wait(DEADLINE) == 0
    user.origins = origins
    assert user.text("up__echo", text="still here") == "still here"
