import json
import weakref

from sandbox.reader import texts
from sandbox.workers.child import Message
from sandbox.workers.reader import Reader


def test_a_dropped_text_is_freed_though_it_was_indexed_and_queried(monkeypatch):
    monkeypatch.setattr(texts, "_MOST_CHARACTERS", 100)
    monkeypatch.setattr(texts, "_WORTH_COLLECTING", 100)
    reader, body = Reader(), json.dumps([{"id": n} for n in range(50)]).encode()
    opening = {"method": "open", "form": "index", "as_lines": False}
    query = {"method": "sql", "form": "document", "handles": ["r"], "sources": ["r"], "path": None}
    query |= {"sql": "SELECT count(*) AS n FROM t", "as_list": False, "only_load": False}

    reader.answer(Message({**opening, "name": "a", "names": ["a"]}, body))
    assert reader.answer(Message({**query, "names": ["a"]})).body == b"n\n50"
    document = weakref.ref(reader._texts["a"].document)
    reader.answer(Message({**opening, "name": "b", "names": ["b"]}, body))
    assert document() is None
