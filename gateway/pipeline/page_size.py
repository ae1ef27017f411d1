"""How much of a stored text one reply can carry to a client without being cut."""

from gateway.clients.registry import profile
from policies.file.model import Policy

NOTICE_BYTES = 200
_USUAL_CAP = 40_000


def largest_page(policy: Policy, client: str | None) -> int:
    """The largest `limit` of ctx_read."""
    if cap := profile(client).result_cap:
        return max(cap, policy.results.page) - NOTICE_BYTES
    return max(_USUAL_CAP, policy.results.page)


def most_lines(client: str | None) -> int | None:
    """The most lines of a page, for a client that cuts results by lines."""
    cap = profile(client).result_lines
    return cap and cap - 10


def advice(text: str, size: int, policy: Policy, client: str | None) -> str:
    """What a digest adds to its last line, so that reading it all takes the fewest turns."""
    if size <= policy.results.page - NOTICE_BYTES:
        return ""
    largest, lines = largest_page(policy, client), most_lines(client)
    if size > largest or (lines and text.count("\n") > lines):
        return f" To read it all, give ctx_read limit={largest}."
    return f" ctx_read with limit={size} gives all of it."
