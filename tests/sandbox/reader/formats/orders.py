"""The same orders, written in each data format."""

import csv
import io
import json
import pprint
from xml.sax.saxutils import escape

import yaml

ORDERS = [
    {
        "id": 9007199254740993 + n,
        "name": f"Café order {n}",
        "zip": f"{n * 997:05}",
        "state": ("open", "paid", "paid")[n % 3],
        "total": n + 0.25,
    }
    for n in range(30)
]


def delimited(rows, delimiter=","):
    out = io.StringIO()
    writer = csv.DictWriter(out, list(rows[0]), delimiter=delimiter, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()


def xml(rows):
    items = ("".join(f"<{k}>{escape(str(v))}</{k}>" for k, v in row.items()) for row in rows)
    body = "\n".join(f"  <order>{item}</order>" for item in items)
    return f'<?xml version="1.0"?>\n<shop name="Zoë">\n{body}\n</shop>\n'


def drawn(rows, left, bar, right, rule):
    lines = [left + bar.join(f"{v!s:18}" for v in row) + right for row in _with_header(rows)]
    return "\n".join([lines[0], rule, *lines[1:]]) + "\n"


def _with_header(rows):
    return [list(rows[0]), *(row.values() for row in rows)]


PRETTY = json.dumps(ORDERS, indent=2, ensure_ascii=False)
BORDER = "+" + "+".join(["-" * 20] * 5) + "+"
SAMPLES = {
    "one line of JSON": ("JSON", json.dumps(ORDERS)),
    "pretty JSON": ("JSON", PRETTY),
    "nested list": ("JSON", json.dumps({"data": {"shop": [{"orders": ORDERS, "total": 99}]}})),
    "fenced JSON": ("JSON", f"Found 30 orders:\n```json\n{PRETTY}\n```\n"),
    "JSON after a sentence": ("JSON", f"The orders are: {json.dumps(ORDERS)}"),
    "concatenated objects": ("JSON", "\n".join(json.dumps(o, indent=1) for o in ORDERS)),
    "concatenated pages": ("JSON", json.dumps(ORDERS[:20]) + json.dumps(ORDERS[20:])),
    "JSON string": ("JSON in a JSON string", json.dumps(PRETTY)),
    "JSON in a field": ("JSON in a JSON string at .result", json.dumps({"result": PRETTY})),
    "columns and rows": (
        "JSON",
        json.dumps(
            {
                "schema": {"fields": [{"name": name} for name in ORDERS[0]]},
                "rows": [list(order.values()) for order in ORDERS],
            }
        ),
    ),
    "spreadsheet range": ("JSON", json.dumps({"values": list(map(list, _with_header(ORDERS)))})),
    "a list a column": ("JSON columns", json.dumps({k: [o[k] for o in ORDERS] for k in ORDERS[0]})),
    "JSON Lines": ("JSON Lines", "".join(json.dumps(order) + "\n" for order in ORDERS)),
    "JSON with comments": ("object literal", PRETTY.replace("},", "}, // it's [done\n")),
    "Python repr": ("Python literal", repr(ORDERS)),
    "Python pprint": ("Python literal", pprint.pformat({"rows": ORDERS}, sort_dicts=False)),
    "YAML list": ("YAML", yaml.dump({"é": "😀", "orders": ORDERS}, allow_unicode=True)),
    "YAML documents": ("YAML", "# orders\n" + yaml.dump_all(ORDERS, allow_unicode=True)),
    "XML": ("XML", xml(ORDERS)),
    "CSV": ("CSV", delimited(ORDERS)),
    "TSV": ("TSV", delimited(ORDERS, "\t")),
    "CSV with decimal commas": ("CSV", delimited(ORDERS, ";").replace(".", ",")),
    "CSV with title rows": ("CSV", "Orders,,,,\n,,,,\n\n" + delimited(ORDERS) + ",,,,\n"),
    "Markdown table": ("table", drawn(ORDERS, "| ", " | ", " |", "|---|:--|---|---|--:|")),
    "psql": ("table", drawn(ORDERS, " ", " | ", "", BORDER[1:-1]) + "(30 rows)\n"),
    "mysql": ("table", f"{BORDER}\n{drawn(ORDERS, '| ', ' | ', ' |', BORDER)}{BORDER}\n"),
    "box-drawn": ("table", drawn(ORDERS, "│ ", " │ ", " │", "├" + "─" * 100 + "┤")),
    "aligned": ("table", drawn(ORDERS, "", "  ", "", "  ".join(["-" * 18] * 5))),
}


def rows_of(document):
    return [record.fields for record in document.records]
