"""Reads the lossless notation back, knowing nothing of its writer."""

import json
import re

from sandbox.reader.formats.rows.notation import Verbatim

STRING = r'"(?:[^"\\]|\\.)*"'
NUMBER = r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?|NaN|-?Infinity"
WORDS = {"true": True, "false": False, "null": None}
ABSENT = object()


class Line:
    """A shape is a list of (keys, kind, detail), one for each field."""

    def __init__(self, text):
        self.text, self.at = text, 0

    def take(self, pattern):
        match = re.compile(pattern).match(self.text, self.at)
        self.at = match.end() if match else self.at
        return match[0] if match else None

    def key(self):
        quoted = self.take(STRING)
        return json.loads(quoted) if quoted else self.take(r"[^.,:=|\[\]{}()]*[^.,:=|\[\]{}() ]")

    def keys(self):
        keys = [self.key()]
        while self.take(r"\."):
            keys.append(self.key())
        return tuple(keys)

    def path(self):
        steps = []
        while True:
            self.take(r"\.")
            if index := self.take(r"\[\d+\]"):
                steps.append(int(index[1:-1]))
            elif (key := self.key()) is not None:
                steps.append(key)
            else:
                return steps

    def several(self, read, closer):
        found = []
        while self.take(closer) is None:
            assert self.at < len(self.text)
            found.append(read())
            self.take("[,|]")
        return found

    def value(self, shape=None, bare=r"[^,\]}|]*"):
        if self.take(r"\["):
            return self.several(lambda: self.value(shape), r"\]")
        if self.take("{"):
            if shape:
                return (self.row(shape), self.take("}"))[0]
            return dict(self.several(lambda: (self.key(), self.take("=") and self.value()), "}"))
        if quoted := self.take(STRING):
            return json.loads(quoted)
        word = self.take(bare)
        return Verbatim(word) if re.fullmatch(NUMBER, word) else WORDS.get(word, word or ABSENT)

    def shape(self, closer="}"):
        return [field for fields in self.several(self.fields, closer) for field in fields]

    def fields(self):
        keys = self.keys()
        if self.take("={(?!})"):
            return [((*keys, *inner), *rest) for inner, *rest in self.shape()]
        if self.take(r"=\${"):
            return [(keys, "copy", (self.keys(), self.take("}"))[0])]
        if template := self.take("=`[^`]*`"):
            return [(keys, "template", template[2:-1])]
        if self.take("="):
            return [(keys, "constant", self.value())]
        return [(keys, "column", self.shape() if self.take("{") else None)]

    def row(self, shape, read=None):
        cells, row = {}, {}
        for keys, inner in ((keys, inner) for keys, kind, inner in shape if kind == "column"):
            cells[keys] = (read or self.value)(inner)
            self.take("[,|]")
        for keys, kind, detail in shape:
            if kind == "template":
                hole = rf'\${{((?:{STRING}|[^}}"])*)}}'
                detail = re.sub(hole, lambda name: cells[Line(name[1]).keys()], detail)
            put(row, keys, cells[detail] if kind == "copy" else cells.get(keys, detail))
        return row

    def cell(self, shape=None, shared=None):
        if mark := self.take(r"\*\d+(?![^|])"):
            return Line(shared[mark]).cell(shape)
        return self.value(shape, "[^|]*")


def put(holder, steps, value):
    step, *rest = steps
    if rest:
        if step not in (holder if isinstance(holder, dict) else range(len(holder))):
            put(holder, [step], [] if isinstance(rest[0], int) else {})
        put(holder[step], rest, value)
    elif isinstance(holder, list):
        holder.append(value)
    elif value is not ABSENT:
        holder[step] = value


def table(heading, lines):
    count, noun = heading.take(r" ?\(\d+ \w+\):").strip(" ():").split()
    if noun == "lists":
        rows = [Line(lines.pop(0)) for _ in range(int(count))]
        return [row.several(row.cell, r"\Z") for row in rows]
    header = Line(lines.pop(0).removeprefix("(key)|"))
    shape = heading.shape() if heading.take(" each {") else header.shape(r"\Z")
    rows, shared = [Line(lines.pop(0)) for _ in range(int(count))], {}
    while lines and lines[0].startswith("*"):
        shared.update([lines.pop(0).split(" = ", 1)])

    def read(row):
        return row.row(shape, lambda inner: row.cell(inner, shared))

    if noun == "rows":
        return list(map(read, rows))
    return {(row.cell(None, shared), row.take(r"\|"))[0]: read(row) for row in rows}


def decode(text):
    lines, top = text.split("\n"), {}
    while lines:
        line = Line(lines.pop(0))
        path = line.path()
        put(top, ["value", *path], line.cell() if line.take(": ") else table(line, lines))
    return top["value"]
