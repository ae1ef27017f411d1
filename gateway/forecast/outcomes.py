"""What a policy would have saved, under three guesses at what the agent does with a short reply."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

from gateway.forecast.history import Exposure, History
from policies.base.json_values import Json
from policies.file.model import Pack, Policy
from policies.rules.thresholds import thresholds_for
from store.ledger.tokens import SCHEMA_BYTES_PER_TOKEN

FOLLOW_UP_BYTES = 2_000
RANGE_BYTES = 3_500
_THRESHOLDS = (4_000, 6_000, 10_000, 15_000, 20_000, 30_000)
_CODE_THRESHOLDS = (16_000, 24_000, 32_000, 40_000)
# A setting must gain this share of the bill to be worth a change.
_WORTHWHILE = 0.0005


class Saving(NamedTuple):
    """As shares of the bill, or for one result in tokens. A loss is negative."""

    low: float = 0
    expected: float = 0
    high: float = 0


class Effect(NamedTuple):
    saving: Saving
    reached: Counter[str]
    """Bytes by tool, of the results that are stored or packed."""
    shortened: Counter[str]
    """Of those, the results in whose place the agent gets fewer bytes."""


def effect_of(policy: Policy, history: History, own_bytes: Mapping[str, int]) -> Effect:
    """What a policy saves. `own_bytes` are the gateway's definitions and texts, by client."""
    scale = history.token_scale
    overhead = sum(own_bytes[client] * price for client, price in history.prefix_price.items())
    gains = [Saving(*[-overhead * scale / SCHEMA_BYTES_PER_TOKEN] * 3)]
    reached, shortened = Counter[str](), Counter[str]()
    for each in history.exposures:
        if (gain := _gain(each._replace(byte_price=each.byte_price * scale), policy)) is not None:
            gains.append(gain)
            reached[each.tool] += each.shown
            if any(gain):
                shortened[each.tool] += each.shown
    shares = (
        sum(column) / history.bill if history.bill else 0 for column in zip(*gains, strict=True)
    )
    return Effect(Saving(*shares), reached, shortened)


def best_settings(
    policy: Policy, history: History, own_bytes: Mapping[str, int]
) -> tuple[Json, Effect]:
    """The changes with the best expected saving. None lets a result pass its client's cap."""
    cap = min((each.page for each in history.exposures if each.page), default=math.inf)
    choices: Sequence[Sequence[Json]] = (
        [{"results": {"threshold": size}} for size in _THRESHOLDS if size <= cap],
        [
            {"hooks": {"reads": reads}, "results": {"code_threshold": size}}
            for reads, size in product(("exact", "outline"), _CODE_THRESHOLDS)
            if size <= cap
        ],
        [{"results": {"pack": pack}} for pack in ("off", "json", "table")],
    )
    best, effect = policy, effect_of(policy, history, own_bytes)
    for changes in choices:
        tried = [(p, effect_of(p, history, own_bytes)) for p in (_with(best, c) for c in changes)]
        winner = max(tried, key=lambda pair: pair[1].saving.expected, default=(best, effect))
        if winner[1].saving.expected > effect.saving.expected + _WORTHWHILE:
            best, effect = winner
    return _difference(policy, best), effect


def _with(policy: Policy, change: Json) -> Policy:
    return policy._replace(**{k: getattr(policy, k)._replace(**v) for k, v in change.items()})


def _difference(before: Policy, after: Policy) -> Json:
    tables = {
        name: dict(getattr(after, name)._asdict().items() - getattr(before, name)._asdict().items())
        for name in ("results", "hooks")
    }
    return {name: dict(sorted(table.items())) for name, table in tables.items() if table}


def _gain(each: Exposure, policy: Policy) -> Saving | None:
    """None for a result that the gateway leaves alone."""
    reach, thresholds = each.reach, thresholds_for(policy, each.reach.rule)
    if reach.is_read:
        is_outlined = policy.hooks.reads == "outline" and reach.size > thresholds.outline
        return _outlined(each) if is_outlined else None
    packed = _packed(each, reach.rule.pack or policy.results.pack)
    if packed <= thresholds.result:
        return (
            Saving(*[(reach.size - packed) * each.byte_price] * 3) if packed < reach.size else None
        )
    if reach.is_code and reach.size <= thresholds.code:
        return Saving()
    if reach.is_complete:
        if reach.reply <= thresholds.result:
            return Saving(*[_after(each, 0, 0)] * 3)
        each = each._replace(reach=reach._replace(reply=policy.results.digest))
    whole = _after(each, math.ceil(each.shown / (each.page or each.shown)), each.shown)
    # Code is there to be read, so no search stands in for it.
    return Saving(
        whole, whole if reach.is_code else _after(each, 1, FOLLOW_UP_BYTES), _after(each, 0, 0)
    )


def _outlined(each: Exposure) -> Saving:
    once, twice = (_after(each, reads, reads * RANGE_BYTES) for reads in (1, 2))
    return Saving(*sorted((_after(each, 1, each.shown), twice, once)))


def _packed(each: Exposure, pack: Pack) -> int:
    reach = each.reach
    return reach.packed.get(pack, reach.size)


def _after(each: Exposure, follow_ups: int, retrieved: int) -> float:
    spared = each.shown - each.reach.reply - min(retrieved, each.shown)
    return spared * each.byte_price - follow_ups * each.turn_price
