"""`ctx_query`: SQL or jq over stored results, so that counting and joining need no parser."""

import re
from collections.abc import Sequence

from anyio import to_thread

from gateway.catalog.own_tools import READ_ONLY, SOURCES, Tool
from gateway.pipeline import interception, results
from gateway.pipeline.calls import NEXT_KEY, Call, Outcome, meta_of
from gateway.pipeline.gateway import Gateway
from gateway.tools.knowledge.files import find_current
from policies.base import utf8
from policies.base.errors import UserError
from policies.base.json_values import Json
from policies.base.utf8 import utf8_length
from policies.file.model import ToolRule
from sandbox.reader import paging
from sandbox.reader.formats import attachments
from sandbox.workers.reader_client import Reply
from store.errors import StoreError, UnknownSource
from store.sources import HANDLE, Origin, Source

_MOST_SOURCES = 50
# A handle in a string is a value to compare `_source` with, and may have expired.
_STRINGS = re.compile(r"'[^']*'")
# No output, a header without rows, or a lone zero, null or empty list.
_NOTHING = re.compile(r"(?i)(?:.*\n)?(?:0|null|\[\]|\{\}|\(no (?:rows|output)\)|)")


async def query(gateway: Gateway, call: Call) -> Outcome:
    with call.caller.progress_heartbeat("Querying"):
        return await to_thread.run_sync(answer, gateway, call.arguments)


async def ask_of_result(
    gateway: Gateway, call: Call, result: Json, question: Json, rule: ToolRule
) -> Outcome:
    """The answer from a result that has just arrived. Whatever fails, the result is not lost."""
    if result.get("isError") or not (content := results.split(result)).parts:
        return await gateway.intercept(result, call, rule=rule)
    text = attachments.join(content.parts)
    origin = interception.origin_of(gateway.policy, call.name, call.arguments, gateway.session)
    try:
        source = await to_thread.run_sync(gateway.workspace.store.sources.save, text, origin)
    except UserError:
        return await gateway.intercept(result, call, rule=rule)  # It says why.
    with call.caller.progress_heartbeat("Querying"):
        said, doubts = await to_thread.run_sync(_first_answer, gateway, source, text, question)
    reply = results.with_text(result, said, content.kept, meta_of(source.handle, doubts))
    return Outcome(reply, results.visible_text(result), stored=source, doubts=doubts)


def _first_answer(
    gateway: Gateway, source: Source, text: str, question: Json
) -> tuple[str, Sequence[str]]:
    """The query was written blind, so one that fails or finds nothing gets the digest too."""
    try:
        found = answer(gateway, {**question, "source": source.handle})
    except UserError as error:
        found = Outcome.text(str(error), is_error=True)
    said = "\n".join(block["text"] for block in found.result["content"])
    if found.result.get("isError"):
        said = f"The call ran, so do not repeat it. Only the query failed: {said}"
    elif not _NOTHING.fullmatch(found.result["content"][0]["text"]):
        head = gateway.workspace.reader.headline(source, text).text
        return f"{head}\n{said}", found.doubts
    budget = gateway.policy.results.digest
    digest = interception.summarise(gateway.workspace, source, text, budget, None, gateway.client)
    return f"{said}\n{digest.text}", digest.doubts


def answer(gateway: Gateway, arguments: Json) -> Outcome:
    sql, jq = (utf8.well_formed(arguments.get(name, "")).strip() for name in ("sql", "jq"))
    if bool(sql) == bool(jq):
        raise UserError('Give either sql, such as "SELECT count(*) FROM t", or jq.')
    path = utf8.well_formed(arguments.get("path", "")).strip() or None
    if path and jq:
        raise UserError("path chooses the table t for sql. With jq, begin the filter with it.")
    given = arguments.get("source", [])
    as_list = isinstance(given, list) and bool(given)
    sources = _find(gateway, given if isinstance(given, list) else [given])
    named = _named_in(gateway, sql, must_exist=not sources)
    if not sources and not named:
        raise UserError("Give source, or in sql use handles as tables: FROM r_a JOIN r_b.")
    first, reader = (sources or named)[0], gateway.workspace.reader
    try:
        reply = (
            reader.jq(sources, jq, as_list)
            if jq
            else reader.sql(sources, sql, as_list, named, path)
        )
    except UserError as error:
        message = utf8.clip(utf8.well_formed(str(error)), gateway.policy.results.digest)
        return Outcome.retrieval(first, message, is_error=True)
    notices = [f"Doubt: {doubt}" for doubt in reply.doubts]
    if utf8_length("\n".join([reply.text, *notices])) > gateway.policy.results.page:
        outcome = _first_page(gateway, first, reply, notices)
    else:
        outcome = Outcome.retrieval(first, reply.text, *notices, meta=meta_of(None, reply.doubts))
    return outcome._replace(doubts=reply.doubts)


def _find(gateway: Gateway, names: list[str]) -> list[Source]:
    if len(names) > _MOST_SOURCES:
        raise UserError(f"The limit is {_MOST_SOURCES} sources in a query.")
    found = (find_current(gateway.workspace, name, gateway.session) for name in names)
    return list({source.handle: source for source in found}.values())


def _named_in(gateway: Gateway, sql: str, must_exist: bool) -> list[Source]:
    """The results whose handles the SQL uses as tables. A column may only look like one."""
    words = list(dict.fromkeys(HANDLE.findall(_STRINGS.sub("", sql).lower())))
    try:
        return _find(gateway, words)
    except UnknownSource:
        if must_exist:
            raise
        return _find(gateway, list(filter(gateway.workspace.store.sources.with_handle, words)))


def _first_page(gateway: Gateway, source: Source, answer: Reply, notices: list[str]) -> Outcome:
    """A short one, because a large result more often needs a better query than a long read."""
    data = utf8.encode(answer.text)
    total = f"{answer.rows:,} rows, {len(data):,} B in all"
    # Under the first tool's name, so that reading on is charged to it too.
    origin = Origin(source.tool, f"query of {source.handle}", gateway.session)
    try:
        handle = gateway.workspace.store.sources.save(answer.text, origin).handle
        notice = f"{total}, stored as source {handle}. ctx_read goes on from offset="
    except StoreError:
        handle, notice = None, f"{total}, which could not be stored. Bytes shown: "
    notice = " ".join([*notices, notice])
    limits = gateway.policy.results
    room = min(limits.digest, limits.page) - utf8_length(notice) - 10
    page = paging.page(paging.whole(data), 0, max(room, 4))
    meta = meta_of(handle, answer.doubts) | ({NEXT_KEY: page.next} if handle else {})
    return Outcome.retrieval(source, page.text, f"{notice}{page.next}.", meta=meta)


TOOLS = [
    Tool(
        "ctx_query",
        "Query stored results with SQLite SQL or jq. Tables: t (a row per record; nested keys as "
        '"user.login"), lines(n, text), and those the digest names (_parent = parent rowid). '
        "Handles are tables too: FROM r_a JOIN r_b. A list as source unites pages or runs (column "
        "_source; jq gets a list). path: jq path of t's rows.",
        parameters={
            "source": SOURCES,
            "sql": {"type": "string"},
            "jq": {"type": "string"},
            "path": {"type": "string"},
        },
        annotations=READ_ONLY,
    )
]
