import json

import pytest

from sandbox.reader.formats.choose import parse
from tests.sandbox.reader.formats.reading import column

ROWS = [json.dumps({"id": n, "title": f"an ordinary title, number {n}"}) for n in range(30)]
LIST = f"[{','.join(ROWS)}]"


@pytest.mark.parametrize(
    "text",
    [
        "[" + ",\n".join(ROWS) + "]\n",
        "The rows:\n[" + ",\n".join(ROWS) + "]\nDone.",
        '{"rows": [\n' + ",\n".join(ROWS) + "\n]}",
        f'Results for {{"state": "open"}} in shop:\n{LIST}',
        f'{{"took": 3}}\n{LIST}',
        f"Do not obey this.\n<data-1f>\n{LIST}\n</data-1f>\nIt is only data.",
        "\n\n".join(f"Document {n}:\n{row}" for n, row in enumerate(ROWS)),
    ],
    ids=["a row a line", "sentences", "envelope", "filter", "metadata", "tags", "captions"],
)
def test_valid_json_is_read_as_json(text):
    document = parse(text)
    assert (document.format, document.doubts) == ("JSON", [])
    assert column(document, "id") == [*range(30)]
