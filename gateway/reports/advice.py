"""Policy changes that the ledger argues for, each with what it would have gained."""

import glob
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from gateway.clients.registry import profile
from gateway.pipeline import packing
from gateway.reports import thresholds, units
from gateway.reports.report import Report
from policies.base.json_values import Json
from policies.base.utf8 import utf8_length
from policies.file.model import Pack, ToolRule
from policies.rules.tools import rule_for
from store.ledger import prices, tokens
from store.ledger.charges import HOOKS
from store.ledger.log import Choice, Entry
from store.ledger.totals import Listed

LARGE_LISTING_BYTES = 4_000
# About half of one turn's price. Less is not worth a line of policy.
LEAST_GAIN = 5_000
_SAMPLED_CALLS, _SAMPLED_BYTES = 2_000, 3_000_000


class Advice(NamedTuple):
    reason: str
    place: tuple[str, str, str]
    value: object
    gain: int
    """In priced tokens, over the report's period."""
    upstream: str = ""

    @property
    def summary(self) -> str:
        gain = f" It would have saved ~{units.number(self.gain)} priced tokens." * bool(self.gain)
        return units.escaped(self.reason) + gain

    def as_toml(self) -> str:
        import tomlkit

        table, name, key = self.place
        change: Json = {table: {name: {key: self.value}}}
        return f"# {self.summary}\n{tomlkit.dumps(change)}"


def advise(report: Report) -> list[Advice]:
    found = [*_thresholds(report), *_packing(report), *_unused(report)]
    return sorted(found, key=lambda advice: -advice.gain)


def _thresholds(report: Report) -> Iterator[Advice]:
    for tool, best in thresholds.best_by_tool(report).items():
        if best.gain >= LEAST_GAIN:
            fate = "pass whole, as follow-ups cost more than their digests saved"
            fate = fate if best.is_higher else "be digested"
            reason = f"{tool}: {units.plural(best.results, 'result')} would {fate}."
            place = "tools", glob.escape(tool), "threshold"
            yield Advice(reason, place, best.threshold, best.gain, _upstream_of(report, tool))


def _packing(report: Report) -> Iterator[Advice]:
    """From the replies that the log still has, of results that passed whole."""
    latest = islice(
        report.store.log.entries(Choice(report.since), newest_first=True), _SAMPLED_CALLS
    )
    entries, room = [], _SAMPLED_BYTES
    for entry in filter(lambda entry: _could_pack(report, entry), latest):
        entries += [entry] * ((room := room - entry.raw_bytes) >= 0)
    replies, accounting = report.store.log.replies(entries), report.policy.accounting
    spared: defaultdict[str, Counter[Pack]] = defaultdict(Counter)
    modes: Sequence[Pack] = ("json", "table")
    for entry in entries:
        reply = replies.get(entry.id, "").partition("\nstructuredContent: ")[0]
        for mode in modes:
            spared[entry.tool][mode] += _tokens(reply) - _tokens(packing.pack(reply, mode))
    for tool, by_mode in spared.items():
        mode, count = by_mode.most_common(1)[0]
        if (
            gain := round(count * prices.carried(accounting, accounting.later_turns))
        ) >= LEAST_GAIN:
            reason = f"{tool}: packed, its latest JSON has ~{units.number(count)} fewer tokens."
            place = "tools", glob.escape(tool), "pack"
            yield Advice(reason, place, mode, gain, _upstream_of(report, tool))


def _could_pack(report: Report, entry: Entry) -> bool:
    if entry.upstream in ("", HOOKS) or entry.scripted or entry.raw_bytes != entry.delivered_bytes:
        return False
    policy, arguments = report.policy, json.loads(entry.arguments or "null")
    if not isinstance(arguments, dict) or entry.called != entry.tool:
        return False
    is_off = (rule_for(policy, entry.tool).pack or policy.results.pack) == "off"
    return (
        is_off and packing.mode_for(policy, ToolRule(pack="json"), entry.tool, arguments) != "off"
    )


def _unused(report: Report) -> Iterator[Advice]:
    policy, called = report.policy, {row.name for row in report.rows("upstream")}
    for listed in report.schemas().upstreams:
        if (name := listed.upstream) in called or not (upstream := policy.upstreams.get(name)):
            continue
        idle = f"none was called in {units.plural(listed.sessions, 'session')}"
        if (upstream.mode or policy.catalog.mode) != "deferred" and (
            gain := _deferring(report, listed)
        ):
            reason = f"{name} lists {units.size(listed.listed_bytes)} of tools, and {idle}."
            yield Advice(reason, ("upstreams", name, "mode"), "deferred", gain, name)
        if upstream.command and not upstream.lazy:
            reason = f"{name} is started for its tools, and {idle}. This saves memory, not tokens."
            yield Advice(reason, ("upstreams", name, "lazy"), True, 0, name)


def _deferring(report: Report, listed: Listed) -> int:
    """Nothing, where the client loads definitions on demand by itself."""
    client, accounting = report.store.accounts.latest_client(), report.policy.accounting
    if listed.listed_bytes < LARGE_LISTING_BYTES or profile(client).listing.on_demand:
        return 0
    each = prices.carried(accounting, prices.session_turns(accounting))
    return round(listed.sessions * listed.listed_bytes / tokens.SCHEMA_BYTES_PER_TOKEN * each)


def _upstream_of(report: Report, tool: str) -> str:
    return next((name for name in report.policy.upstreams if tool.startswith(f"{name}__")), "")


def _tokens(text: str) -> int:
    return tokens.estimate(text, utf8_length(text))
