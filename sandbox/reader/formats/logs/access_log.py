"""Web servers' access logs, in the common and combined formats."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

from sandbox.reader.formats.claims import Claims, Evidence
from sandbox.reader.formats.line_scan import (
    Deferred,
    LinePattern,
    last_lines,
    line_at,
    line_end,
    sample_lines,
)
from sandbox.reader.formats.model import Document, LazyRecords, Rank, Record, Section, Value
from sandbox.reader.formats.registry import signers
from sandbox.reader.formats.sections import quote, quotes, tally
from sandbox.reader.formats.trouble import gravity

_QUOTED = r'[^"\\\n]*+(?>\\.[^"\\\n]*+)*+'
# A virtual host or a container's name may come first.
_START = r"(?:\S++ ++){0,2}?(\S++) \S++ \S++ \[([^\]\n]{10,40}+)\] "
_REQUEST = LinePattern(
    rf'{_START}"({_QUOTED})" (\d{{3}}) (\d{{1,18}}|-)(?: "({_QUOTED})" "({_QUOTED})")?'
)
_STATUS = LinePattern(rf'(?:\S++ ++){{3,5}}?\[[^\]\n]{{10,40}}+\] "{_QUOTED}" (\d{{3}}) (?:\d|-)')
_COLUMNS = ("client", "time", "method", "path", "status", "bytes", "referrer", "agent", "text")
_READ_WHOLE = 1_000_000


def bid(sample: str) -> float:
    share = _REQUEST.share(sample_lines(sample))
    return 0.65 + 0.27 * share if share > 0.5 else 0.0


def parse(text: str) -> Document:
    statuses = Counter(_STATUS.findall(text))
    starts = Deferred(statuses.total(), lambda: _STATUS.starts(text))
    strays = []
    if text.count("\n") + (not text.endswith("\n")) > len(starts):
        lines = ((m.start(), line_end(text, m.start())) for m in _STATUS.others(text))
        strays = [Record(a, b, "", {}, text[a:b]) for a, b in lines if text[a:b].strip()]
    # Unreadable lines are counted as such, unless they report trouble or are signed.
    foreign = strays if any(signers("\n".join(str(stray.text) for stray in strays))) else []
    foreign = foreign or [stray for stray in strays if gravity(str(stray.text))]
    begins, ends = [stray.start for stray in foreign], [stray.end for stray in foreign]
    return Document(
        "access log",
        "requests",
        text,
        LazyRecords(starts, lambda index: _read(text, starts[index])),
        _COLUMNS,
        lambda hints: _outline(text, statuses),
        strays,
        unparsed=len(strays),
        claims=Claims(Evidence.SIGNATURE, zip([0, *ends], [*begins, len(text)], strict=True)),
    )


def _read(text: str, start: int) -> Record:
    line = text[start : line_end(text, start)]
    found = _REQUEST.match(line)
    fields: dict[str, Value] = {**dict.fromkeys(_COLUMNS), "text": line}
    if found is None:
        return Record(start, start + len(line), quote(line, 60), fields, line)
    client, time, request, status, sent, referrer, agent = found.groups()
    method, path = _target(request)
    fields.update(client=client, time=time, method=method, path=path, status=int(status))
    fields.update(bytes=None if sent == "-" else int(sent), referrer=referrer, agent=agent)
    title = f"{client} {status} {quote(path or request, 60)}"
    weight = {"5": 1.3, "4": 1.1}.get(status[0], 1.0)
    return Record(start, start + len(line), title, fields, line, weight=weight)


def _target(request: str) -> tuple[str | None, str | None]:
    """The method and path, unless the client sent something that is not HTTP."""
    found = re.fullmatch(r"([A-Z-]+) (.+?)(?: HTTP/[\d.]{1,3})?", request)
    return (found[1], found[2]) if found else (None, None)


def _outline(text: str, statuses: Counter[str]) -> Iterator[Section]:
    whole = len(text) <= _READ_WHOLE
    step = len(text) // 50 + 1
    windows = (text[at : at + 5000].partition("\n")[2] for at in range(0, len(text), step))
    requests: Sequence[tuple[str, ...]] = _REQUEST.findall(text if whole else "\n".join(windows))
    note = "" if whole else f" (in a sample of {len(requests)})"
    first = _REQUEST.first(text[:100_000])
    yield quotes("First", [line_at(text, first.start())] if first else [])
    last = _REQUEST.findall("\n".join(last_lines(text, 20)))
    yield quotes("Last at", [request[1] for request in last[-1:]])
    yield tally("Statuses", statuses)
    targets = [_target(request[2]) for request in requests]
    yield tally(f"Methods{note}", Counter(method for method, _ in targets), Rank.ASIDE)
    clients = Counter(request[0] for request in requests)
    yield tally(f"{len(clients)} clients{note}", clients, Rank.ASIDE)
    yield tally(f"Paths{note}", Counter(path for _, path in targets))
    failed = [status for status in sorted(statuses) if status >= "500"]
    in_turn = zip_longest(*(_with_status(text, status) for status in failed))
    titles = filter(None, chain.from_iterable(in_turn))
    yield Section("Server errors", titles, total=sum(statuses[status] for status in failed))


def _with_status(text: str, status: str) -> Iterator[str]:
    offset = 0
    while (offset := text.find(f'" {status} ', offset)) >= 0:
        record = _read(text, text.rfind("\n", 0, offset) + 1)
        offset = record.end
        if record.fields["status"] == int(status):
            yield record.title
