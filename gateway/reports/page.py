"""The report as one HTML file that needs nothing else."""

import base64
import hashlib
import time
from pathlib import Path

from gateway.reports import units
from gateway.reports.advice import advise
from gateway.reports.chart import savings_over_time
from gateway.reports.markup import Markup, el, join
from gateway.reports.page_calls import calls_view
from gateway.reports.page_health import health, trouble
from gateway.reports.page_parts import (
    bars_cell,
    name_cell,
    number_cell,
    section,
    size_cell,
    table,
    tokens_cell,
)
from gateway.reports.report import Report
from policies.base.errors import UserError
from policies.base.files import write_atomically
from policies.base.places import private_folder
from store.ledger.totals import Totals

_LARGEST_PAYLOADS = 10
_TRAFFIC = ("Raw", "Delivered", "Retrieved", "Arguments")


def write(report: Report, project: str) -> Path:
    path = report.store.page
    html = render(report, project)
    try:
        private_folder(path.parent)
        write_atomically(path, html, private=True)
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror}. Check its folder, or set CTX_GATEWAY_HOME."
        ) from error
    return path


def render(report: Report, project: str) -> str:
    script, style = _asset("page.js", "page_calls.js"), _asset("page.css")
    script_hash = base64.b64encode(hashlib.sha256(script.encode("utf-8")).digest()).decode("ascii")
    period = report.period() if report.rows("tool") else None
    written = time.strftime("written %Y-%m-%d %H:%M")
    since = time.strftime("since %Y-%m-%d %H:%M, ", time.localtime(report.since))
    main = el(
        "main",
        el(
            "header",
            el("h1", el("span", "ctx-gateway"), project),
            el("p", since if report.since else None, written),
        ),
        trouble(report),
        _traffic(report, period) if period else _empty_state(report),
        calls_view(report) if period else None,
        el("div.pair", _catalogue(report), health(report)),
        _largest_payloads(report),
        _advice(report),
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta http-equiv="Content-Security-Policy" content="default-src \'none\';'
        f" style-src 'unsafe-inline'; script-src 'sha256-{script_hash}'\">"
        f"{el('title', project, ' · ctx-gateway')}{el('style', style)}</head>"
        f"<body>{main}{el('script', script)}</body></html>\n"
    )


def _asset(*names: str) -> Markup:
    return Markup("".join(Path(__file__).with_name(name).read_text("utf-8") for name in names))


def _empty_state(report: Report) -> Markup:
    if report.since and (ever := report.store.accounts.period(0)):
        latest = f"The latest call was on {units.moment(ever[1])}."
        widen = el("p", "Widen the period, or leave out ", el("code", "--since"), ".")
        return section("No calls in this period", latest, widen)
    steps = (
        ("ctx-gateway init", "puts your client's servers behind the gateway"),
        ("ctx-gateway doctor", "checks that the client reaches it"),
        ("ctx-gateway insight", "writes this page again once your agent has worked"),
    )
    return section(
        "No calls in this project yet",
        "Each project has its own ledger. This page will show what each tool cost and saved.",
        el("ol.steps", (el("li", el("code", command), " ", effect) for command, effect in steps)),
    )


def _traffic(report: Report, period: tuple[float, float]) -> Markup:
    total, schemas = report.total, report.schemas()
    share = f"{units.share(total.net_bytes, total.raw_bytes)} of " * (total.net_bytes > 0)
    turns = units.plural(total.extra_turns, "extra turn")
    cards = [
        _card(report, "Priced", total.priced_net_tokens, units.ESTIMATED, f"after {turns}"),
        _card(report, "Net", total.net_tokens, total, f"{share}{units.size(total.raw_bytes)} raw"),
        _card(report, "Tool list", schemas.net_tokens, units.ESTIMATED, "each session")
        if schemas.own_bytes or schemas.upstreams
        else el(
            "div.card",
            el("h2", "Tool list"),
            el("strong.zero", "–"),
            el("p", "not measured"),
            el("p", "no client listed tools"),
        ),
        el(
            "div.card",
            el("h2", "Calls"),
            el("strong", f"{total.calls:,}"),
            el("p", units.plural(total.follow_ups, "follow-up")),
            el("p", f"Errors: {units.errors(total)}" if total.errors else "no errors"),
        ),
    ]
    method = (
        "Net is raw less replies, follow-ups and ctx_* arguments. Capped takes no credit for"
        " what the client would have cut. Priced is capped, at cache prices over later turns, less"
        f" extra turns and, in the total, tool lists. {report.basis()}"
    ) + " A ~ marks an estimate." * bool(total.estimated_rows)
    return join(
        [
            el("div.cards", cards),
            section("Savings over time", method, savings_over_time(report, period)),
            _tools(report),
        ]
    )


def _card(report: Report, title: str, tokens: int, row: Totals, note: str) -> Markup:
    money = units.money(report, abs(tokens))
    return el(
        "div.card",
        el("h2", title),
        el(f"strong.{'lost' if tokens < 0 else 'saved'}", units.tokens(abs(tokens), row)),
        el("p", "tokens ", "lost" if tokens < 0 else "saved", money and f" · {money}"),
        el("p", note),
    )


def _tools(report: Report) -> Markup:
    rows = report.rows("tool")
    scale = max(max(row.raw_bytes, _spent(row), 1) for row in rows)

    def cells(row: Totals, bars: Markup) -> list[Markup]:
        return [
            name_cell(units.name(row, "tool")),
            bars,
            tokens_cell(row.priced_net_tokens),
            size_cell(row.net_bytes),
            *map(number_cell, (row.calls, row.follow_ups)),
            el("td", f"{row.errors:,}", data_value=row.errors, title=units.errors(row) or None),
            *map(size_cell, (row.raw_bytes, row.delivered_bytes, row.retrieved_bytes)),
            size_cell(row.argument_bytes),
        ]

    return section(
        "Tools",
        "The pale bar is what a tool returned, the solid one what it cost the agent."
        " The priced total also has the tool lists.",
        table(
            ("Tool", "", "Priced", "Net", "Calls", "Follow-ups", "Errors", *_TRAFFIC),
            (cells(row, bars_cell(row.raw_bytes, _spent(row), scale)) for row in rows),
            cells(report.total, el("td")),
        ),
    )


def _spent(row: Totals) -> int:
    return row.raw_bytes - row.net_bytes


def _catalogue(report: Report) -> Markup | None:
    schemas = report.schemas()
    sizes = [(item.upstream, item.original_bytes, item.listed_bytes) for item in schemas.upstreams]
    sizes += [("(ctx_* tools)", 0, schemas.own_bytes), ("(routing text)", 0, schemas.routing_bytes)]
    sizes = [(name, original, listed) for name, original, listed in sizes if original or listed]
    if not sizes:
        return None
    scale = max(max(original, listed) for _, original, listed in sizes)
    return section(
        "Catalogue",
        "Tool definitions in the newest session.",
        table(
            ("Upstream", "", "Original", "Listed"),
            (
                [
                    name_cell(name),
                    bars_cell(original, listed, scale),
                    size_cell(original),
                    size_cell(listed),
                ]
                for name, original, listed in sizes
            ),
        ),
    )


def _largest_payloads(report: Report) -> Markup | None:
    sources = report.store.sources.largest(report.since, _LARGEST_PAYLOADS)
    if not sources:
        return None
    rows = (
        [
            name_cell(source.label, None if source.arguments == "{}" else source.arguments),
            el("td", el("code", source.handle), data_value=source.handle),
            size_cell(source.size),
            el(
                "td", time.strftime("%Y-%m-%d", time.localtime(source.used)), data_value=source.used
            ),
        ]
        for source in sorted(sources, key=lambda source: -source.size)
    )
    listed = table(("Label", "Handle", "Size", "Last used"), rows)
    return section("Largest payloads", ["Print one with ", el("code", "ctx-gateway show")], listed)


def _advice(report: Report) -> Markup | None:
    if not (advice := advise(report)):
        return None
    return section(
        "Advice",
        ["For the policy. Apply it with ", el("code", "ctx-gateway tune")],
        el("pre", "\n".join(item.as_toml() for item in advice).rstrip()),
    )
