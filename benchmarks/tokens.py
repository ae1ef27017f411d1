"""How far token estimates are from tiktoken's counts: python benchmarks/tokens.py FILE...

It needs the vocabulary, from `ctx-gateway stats --exact` or in TIKTOKEN_CACHE_DIR.
"""

import statistics
import sys
from pathlib import Path

from policies.base.files import read_text
from policies.base.places import locate
from policies.base.utf8 import utf8_length
from sandbox.workers import token_counter
from store.ledger import tokens


def main(paths: list[Path]) -> None:
    data = locate().data
    if not paths or not tokens.has_vocabulary(data):
        sys.exit(__doc__)
    encoding = token_counter.load_encoding(data)
    errors: list[tuple[float, float]] = []
    print(f"{'tokens':>10} {'estimate':>8} {'chars/4':>8}")
    for path in paths:
        if text := read_text(path):
            exact = token_counter.count(encoding, text)
            ours = tokens.estimate(text, utf8_length(text)) / exact - 1
            naive = len(text) / 4 / exact - 1
            errors.append((abs(ours), abs(naive)))
            print(f"{exact:10,} {ours:+8.0%} {naive:+8.0%}  {path.name}")
    columns = list(zip(*errors, strict=True))
    print(f"{'median':>10}", *(f"{statistics.median(column):8.0%}" for column in columns))
    print(f"{'worst':>10}", *(f"{max(column):8.0%}" for column in columns))


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
