"""The kinds of check. Each one's `run` raises AssertionError if the gateway's answer is wrong."""

import re

from tests.support.wire import handle_of, text_of


def holds(text, fact):
    """Whether `text` has `fact` as whole words, so that 3 is found in neither 30 nor 3.5."""
    without_separators = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)
    pattern = rf"(?<![^\W_])(?<!\d\.){re.escape(str(fact))}(?![^\W_]|\.\d)"
    return any(re.search(pattern, form) for form in (text, without_separators))


def follow_up(gateway, first_reply, tool, **arguments):
    reply = gateway.call(tool, source=handle_of(first_reply), **arguments)
    assert not reply.get("isError"), text_of(reply)
    return text_of(reply)


class Check:
    """A question about a recording, and the facts that answer it."""

    def __init__(self, *facts):
        self.facts = facts

    def assert_facts_in(self, text):
        missing = [fact for fact in self.facts if not holds(text, fact)]
        assert not missing, f"{missing} is missing from:\n{text}"


class Shows(Check):
    """One line of the first reply has all the facts."""

    def run(self, gateway, first_reply):
        text = text_of(first_reply)
        found = any(all(holds(line, fact) for fact in self.facts) for line in text.splitlines())
        assert found, f"No line has all of {self.facts}:\n{text}"


class Query(Check):
    """The first row that the SQL gives is exactly the facts."""

    def __init__(self, sql, *facts):
        super().__init__(*facts)
        self.sql = sql

    def run(self, gateway, first_reply):
        text = follow_up(gateway, first_reply, "ctx_query", sql=self.sql)
        row = "\t".join(map(str, self.facts))
        assert text.splitlines()[1:2] == [row], f"{self.sql} should give {row!r}:\n{text}"


class Search(Check):
    """The best match for the words has the facts."""

    def __init__(self, words, *facts):
        assert not any(holds(words, fact) for fact in facts), "a reply may repeat its query"
        super().__init__(*facts)
        self.words = words

    def run(self, gateway, first_reply):
        text = follow_up(gateway, first_reply, "ctx_search", queries=[self.words], limit=1)
        self.assert_facts_in(text)


class Record(Check):
    """The one record that an SQL condition selects has the facts, when it is read by number."""

    def __init__(self, condition, *facts):
        super().__init__(*facts)
        self.condition = condition

    def run(self, gateway, first_reply):
        sql = f"SELECT group_concat(rowid) FROM t WHERE {self.condition}"
        number = follow_up(gateway, first_reply, "ctx_query", sql=sql).splitlines()[1]
        assert number.isdigit(), f"{self.condition} selects {number}"
        self.assert_facts_in(follow_up(gateway, first_reply, "ctx_read", records=number))


class Notice(Check):
    """What the result says of itself, such as that it was cut, comes with a count of its rows."""

    def run(self, gateway, first_reply):
        sql = "SELECT count(*) FROM t"
        self.assert_facts_in(follow_up(gateway, first_reply, "ctx_query", sql=sql))
