"""What must hold of each parser that we wrote, whatever text it is given."""

import contextlib
import json
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple, get_args

from gateway.editing.settings import SettingsFile
from gateway.forecast import sessions, summary
from gateway.forecast.history import History
from gateway.forecast.replay import Replay
from gateway.manage import snippets
from policies.base.errors import UserError
from policies.base.json_values import parse_jsonc
from policies.base.places import Places
from policies.base.utf8 import encode, utf8_length, well_formed
from policies.file.load import load_policy
from policies.file.model import Pack, Policy
from policies.file.validation import build
from policies.redaction import mask_text
from policies.rules import permissions
from sandbox.reader import packing, paging
from sandbox.reader.digest import repeats, writer
from sandbox.reader.formats import choose, registry
from sandbox.reader.formats.cleaning import clean
from sandbox.reader.formats.model import NotThisFormat
from sandbox.reader.query import jq_filter
from sandbox.reader.query.sql import Database
from sandbox.reader.search.answers import answer
from sandbox.reader.texts import Text
from tests.gateway.editing import test_settings
from tests.gateway.forecast import test_forecast
from tests.sandbox.reader.formats import orders, test_any_data, test_any_text

ROWS = json.dumps(
    [{"id": n, "user": {"name": f"Zoë 端口 {n}"}, "tags": ["a->b"]} for n in range(9)]
)
DOCUMENTS = [*test_any_text.SAMPLES, *(text[:1500] for _, text in orders.SAMPLES.values())]
EXAMPLES = Path(__file__).parents[2] / "examples"


class _ScratchPlaces(Places):
    store = property(lambda self: self.project)


@cache
def folder():
    return tempfile.TemporaryDirectory()


def written(name, text):
    path = Path(folder().name, name)
    path.write_bytes(encode(text))
    return path


@cache
def known_indexes():
    return [Text(text).index for text in (ROWS, *DOCUMENTS[::12])]


def check_formats(text):
    # Each format by itself, since `choose.parse` would hide a crash behind the next format.
    for candidate in registry.formats().values():
        if candidate.recognise(clean(text)) or candidate is registry.FALLBACK:
            with contextlib.suppress(NotThisFormat):
                test_any_data.check(choose.parse_as(candidate, clean(text)))
    document = choose.parse(text)
    assert utf8_length(writer.digest("r_abcdefghjk", 1, document, 1, 600)) <= 600
    if document.records:
        paging.page(paging.records(encode(text), document, 1, None), 0, 100)
    repeats.changes(choose.parse(text[::2]), document)


def check_tables(text):
    """Any document can be loaded for SQL and for jq, with a row for each record."""
    held, count = Text(text), "SELECT count(*) FROM t, (SELECT max(n) FROM lines)"
    counted = Database({"r": held}, ["r"]).run(count)
    assert counted.text.split("\n")[1] == str(len(held.document.records))
    json.loads(held.json)


def check_search(text):
    """The first line is the query. It is put to known documents, and to the rest of the text."""
    query, _, content = text.partition("\n")
    for indexes in (known_indexes(), [Text(content).index]):
        labels = [f"source {n}" for n in range(len(indexes))]
        assert 0 < utf8_length(answer(indexes, [query], 900, labels=labels)[0]) <= 900


def check_sql(text):
    database = Database({"r": Text(ROWS)}, ["r"])
    database.prepare("SELECT * FROM t, lines")
    # The worker's time limit is not here to end a query that never does.
    database._db.set_progress_handler(lambda: True, 200_000)
    with contextlib.suppress(UserError):
        database.run(well_formed(text))
    assert database.run("SELECT sum(id) AS n FROM t").text == "n\n36"


def check_jq(text):
    if any(word in text for word in ("def", "repeat", "range", "while", "until", "recurse", "*")):
        return  # These can run for ever, which only the worker's limits stop.
    with contextlib.suppress(UserError):
        jq_filter.run(well_formed(text), ROWS)


def check_policy(text):
    path = written("policy.toml", text)
    with contextlib.suppress(UserError):
        load_policy(Places(path, path.parent), {"TOKEN": "a-long-secret"})


def check_jsonc(text):
    try:
        expected = json.loads(text)
    except (ValueError, RecursionError):
        with contextlib.suppress(ValueError, RecursionError):
            parse_jsonc(text)
    else:
        assert repr(parse_jsonc(text)) == repr(expected)


def check_rules(text):
    """The first line is a rule, and the rest is a command and a path."""
    rule, _, subject = text.partition("\n")
    with contextlib.suppress(UserError):
        policy = build(Policy, {"permissions": {"deny": ["Bash(sudo *)", rule]}})
        rules = permissions.load_rules(policy, Places(None, Path(folder().name)))
        for language in ("shell", "python", "javascript"):
            permissions.decide_command(rules, subject, language)
        assert permissions.decide_command(rules, f"sudo ls\n{subject}").verdict in ("deny", "ask")
        permissions.readable_path(rules, subject)
    mask_text(text)


def check_settings(text):
    """An edit does what was asked or is refused, in each syntax."""
    place, entry = ("servers", "new"), {"command": "x", "args": ["y"]}
    for name in ("a.json", "openclaw.json", "a.toml", "a.yaml"):
        with contextlib.suppress(UserError):
            file = SettingsFile(written(name, text))
            file.put(place, entry)
            assert file.parse(file.text)["servers"]["new"] == entry
            file.drop(("servers", "one"), prune=True)
            file.drop(place, prune=True)
            assert file.get(place) is None
            file.encoded()


def check_snippet(text):
    with contextlib.suppress(UserError):
        assert all(isinstance(table, dict) for table in snippets.from_snippet(text, "x").values())


def check_packing(text):
    for mode in get_args(Pack):
        assert utf8_length(packing.pack(text, mode)) <= utf8_length(text)


def check_transcript(text):
    path, policy = written("session.jsonl", text), build(Policy, {})
    replay = Replay(Places(None, path.parent), policy)
    history = History(policy.accounting, replay)
    with contextlib.suppress(UserError), contextlib.closing(replay):
        (transcript,) = sessions.find([path], path.parent).transcripts
        history.add(transcript, lambda _: None)
        forecast = summary.summarise(policy, history, {transcript.client.id: 5_000}, {})
        assert 0 <= forecast["reached_bytes"] <= forecast["tool_bytes"]


class Target(NamedTuple):
    check: Callable[[str], None]
    seeds: list[str]


QUERIES = ['"Zoë 端口" OR a->b*', "user.name 7", "failed error", "-x NEAR(a b) id:3 #4"]
RULES = [
    "Bash(git push:*)\nFOO=1 env -i git push $(rm -rf x) | xargs -n1 sh -c 'echo \"a\"' <<E\nx\nE",
    "Bash(rm *)\nsubprocess.run(['rm', 'x']); execSync(`timeout 5 rm ${y}`); $'r\\x6d' {a,b}",
    "Read(./**/.env*)\n~/a/../.env.local",
    "Read(//etc/[a-z]?{x,y}/**)\nsrc/a.py password=hunter2hunter2",
]
CALLS = [("Bash", {"command": "ls"}, "a"), ("mcp__a__b", {"path": "c"}, ROWS[:80])]
TRANSCRIPTS = ["".join(test_forecast.claude_lines(CALLS, later=1)), test_forecast.codex_text("a")]
TARGETS = {
    "formats": Target(check_formats, DOCUMENTS),
    "tables": Target(check_tables, DOCUMENTS),
    "search": Target(check_search, [f"{QUERIES[n % 4]}\n{d}" for n, d in enumerate(DOCUMENTS)]),
    "sql": Target(
        check_sql,
        [
            "SELECT \"user.name\", c1, x'00' FROM t WHERE tags REGEXP 'a' -- \"x\"",
            "WITH a AS (SELECT * FROM lines) SELECT [n], `text` /* ' */ FROM a; DROP TABLE t",
        ],
    ),
    "jq": Target(check_jq, ['.[] | select(.id > 3) | "\\(.user.name)" # x', "map(.id) | add, env"]),
    "policy": Target(
        check_policy,
        [
            path.read_text(encoding="utf-8")
            for path in (*EXAMPLES.glob("*.toml"), EXAMPLES / "mcp-servers.json")
        ],
    ),
    "jsonc": Target(check_jsonc, [test_settings.JSONC, ROWS[:300], '["\\"//", "/*,]", 1e9]']),
    "rules": Target(check_rules, RULES),
    "settings": Target(check_settings, list(test_settings.SAMPLES.values())),
    "snippet": Target(check_snippet, [test_settings.JSONC, '"a": {"command": "x", "args": ["y"]}']),
    "transcript": Target(check_transcript, TRANSCRIPTS),
    "packing": Target(check_packing, [json.dumps(json.loads(ROWS), indent=1)]),
}
