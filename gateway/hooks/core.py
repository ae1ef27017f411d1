"""Decides about one event. Its steps fail separately, so a broken store cannot lift a denial."""

from contextlib import closing

from gateway.hooks.event import Call, Decision, Event, warn
from policies.errors import UserError
from policies.load import load_policy
from policies.model import Policy
from policies.places import Places
from store.excerpts import size, well_formed

# File reads are not among these: an edit needs their exact text.
_ROUTED_ROLES = ("shell", "grep", "fetch")


def decide(event: Event, places: Places) -> Decision:
    try:
        policy = load_policy(places)
    except UserError as error:
        # Without the policy there is no knowing what the user wants kept off the disk.
        raise UserError(f"{error} Hooks do nothing until then.") from error
    if event.moment == "before-tool" and event.call.role != "mcp":
        from gateway.hooks.guard import check_permissions, turn_flood

        decision = check_permissions(event, policy, places)
        if decision.deny or not policy.hooks.route:
            return decision
        flood = turn_flood(event, policy, places)
        return flood if flood.deny else decision

    decision, handle = Decision(), ""
    if event.moment == "after-tool" and _is_oversized(event.call, policy):
        from gateway.hooks.oversized import route

        try:
            event, decision, handle = route(event, policy, places)
        except Exception as error:
            warn(f"the output was left as it is: {error}")
    try:
        owed = _remember(event, policy, places, handle)
    except Exception as error:
        warn(f"the event was not recorded: {error}")
        owed = ""
    context = "\n\n".join(filter(None, (decision.context, owed)))
    return decision._replace(output=well_formed(decision.output), context=context)


def _is_oversized(call: Call, policy: Policy) -> bool:
    if not policy.hooks.route or call.role not in _ROUTED_ROLES:
        return False
    thresholds = (rule.threshold for rule in policy.tools.values() if rule.threshold is not None)
    return bool(call.saved_output) or size(call.output) > min(
        [policy.results.threshold, *thresholds]
    )


def _remember(event: Event, policy: Policy, places: Places, handle: str) -> str:
    from gateway.hooks.memory import remember
    from store.database import Store

    with closing(Store(places.store)) as store:
        return remember(event, policy, places, store, handle)
