"""`hooks.reads = "outline"`: the first whole read of a large file gives its outline."""

from contextlib import closing
from pathlib import Path

from gateway.clients.event import Event, HookDecision
from gateway.hooks.oversized import charge, origin_of
from gateway.pipeline.workspace import Workspace
from policies.base.decoding import decode
from policies.base.places import Places
from policies.file.model import Policy
from policies.rules.thresholds import thresholds_for
from policies.rules.tools import rule_for
from store.api import Store
from store.sources import MAX_BYTES

LEAD = (
    "This is ctx-gateway's outline of the file, not its text. "
    "Read a range of lines, or repeat this call for the whole file.\n"
)


def outline(
    event: Event, policy: Policy, places: Places, store: Store
) -> tuple[Event, HookDecision]:
    """Answer with the file's outline, if this is the session's first whole read of it."""
    call = event.call
    file = Path(event.folder or places.project, Path(call.path).expanduser())
    is_copy = bool(event.readable_folder) and file.is_relative_to(event.readable_folder)
    if not (call.reads_whole_file and file.is_file()) or is_copy:
        return event, HookDecision()
    threshold = thresholds_for(policy, rule_for(policy, call.name)).outline
    origin = origin_of(event, policy, str(file))
    repeated = any(each.session == event.session for each in store.sources.with_label(origin.label))
    if repeated or not threshold < file.stat().st_size <= MAX_BYTES:
        return event, HookDecision()

    # From the disk, since clients number the lines or stop early.
    decoded = decode(file.read_bytes())
    text, lead = decoded.text, f"{LEAD}{decoded.notice}\n" if decoded.is_guess else LEAD
    source = store.sources.save(text, origin)
    with closing(Workspace(places, policy, store)) as workspace:
        reply = workspace.reader.outline(source, text, policy.results.digest - len(lead))
    decision = HookDecision(output=lead + reply.text)
    charge(event, policy, source, decision, store, reply.doubts)
    return event._replace(call=call._replace(handle=source.handle)), decision
