import json
import weakref

from sandbox.workers import reader
from sandbox.workers.reader_protocol import Job, Parse, Search, Sql, Upload


def test_a_dropped_text_is_freed_though_it_was_indexed_and_queried(monkeypatch):
    monkeypatch.setattr(reader, "_WORTH_COLLECTING", 100)
    worker, data = reader.Reader(), json.dumps([{"id": n} for n in range(50)]).encode()

    def ask(request, key, uploads=(), evictions=()):
        return worker.answer(Job(request, [key], [*uploads], evictions, None), lambda *_: None)

    assert ask(Search(["7"], 500, 1, [], 0), "a", [Upload("a", data, False, "")]).cited == [0]
    assert ask(Sql(["r"], ["r"], False, "SELECT count(*) n FROM t", None, 10), "a").text == "n\n50"
    document = weakref.ref(worker._texts["a"].document)
    ask(Parse(), "b", [Upload("b", data, False, "")], evictions=["a"])
    assert document() is None
