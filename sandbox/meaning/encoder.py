"""Turns texts into vectors, and compares them. Only the embedding worker imports this."""

import os
from collections.abc import Sequence
from pathlib import Path

# Each thread reserves address space, of which a worker has little. These are read on import.
os.environ.update(OPENBLAS_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from policies.base.utf8 import well_formed
from sandbox.meaning.protocol import Passage
from sandbox.workers.reader_protocol import Similarity

_MOST_TOKENS, _MOST_CHARACTERS = 256, 4_000
_SCALE = 127
_NAME_WEIGHT = 0.3
# Of the letters of a query, the share that must be in tokens of several letters.
_LEAST_READ = 0.5


class Encoder:
    """A sentence-embedding model, whose vector for a text is the mean of those of its tokens."""

    def __init__(self, weights: Path, tokenizer: Path) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        editable = Tokenizer.from_file(str(tokenizer))
        editable.padding, editable.truncation = None, Truncation(_MOST_TOKENS)
        self._tokenizer = editable.compile()
        # A vector is kept in a byte a dimension, which changes a similarity by less than 0.01.
        vector = ("vector", "i1", len(self.embed("trial")))
        self._packed = np.dtype([("row", "<i4"), ("start", "<i4"), ("scale", "<f4"), vector])

    def pack(self, passages: Sequence[Passage]) -> bytes:
        """The places and vectors of the passages, as `nearest` takes them."""
        packed = np.zeros(len(passages), self._packed)
        for position, passage in enumerate(passages):
            vector = self.embed(passage.text)
            if passage.name:
                vector += _NAME_WEIGHT * self.embed(passage.name)
                vector /= np.linalg.norm(vector)
            scale = np.abs(vector).max() / _SCALE
            packed[position] = passage.row, passage.start, scale, np.round(vector / scale)
        return packed.tobytes()

    def nearest(
        self, queries: Sequence[str], collections: Sequence[bytes], count: int
    ) -> list[Similarity]:
        """For each query, the nearest passages of up to `count` rows."""
        packed = np.frombuffer(b"".join(collections), self._packed)
        ends = np.cumsum([len(data) // self._packed.itemsize for data in collections])
        found: list[Similarity] = []
        for number, query in enumerate(queries):
            if not self._can_read(query):
                continue
            values = np.einsum("ij,j->i", packed["vector"], self.embed(query)) * packed["scale"]
            best: dict[tuple[int, int], Similarity] = {}
            for position in np.argsort(-values, kind="stable"):
                collection = int(np.searchsorted(ends, position, side="right"))
                row, start = int(packed["row"][position]), int(packed["start"][position])
                similarity = Similarity(number, collection, row, start, float(values[position]))
                best.setdefault((collection, row), similarity)
                if len(best) == count:
                    break
            found += best.values()
        return found

    def _can_read(self, query: str) -> bool:
        """A script that the model has not learnt is spelt letter by letter, and means nothing."""
        query = well_formed(query[:_MOST_CHARACTERS])
        ids = self._tokenizer.encode(query, add_special_tokens=False).ids
        tokens = (self._tokenizer.decode([each]) for each in ids)
        lengths = (sum(map(str.isalpha, token)) for token in tokens)
        in_words = sum(length for length in lengths if length > 1)
        return in_words > sum(map(str.isalpha, query)) * _LEAST_READ

    def embed(self, text: str) -> NDArray[np.float32]:
        """A vector of length 1. In a batch, a quantised model's would depend on the other texts."""
        encoded = self._tokenizer.encode(well_formed(text[:_MOST_CHARACTERS]))
        ids = np.array([encoded.ids], np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        tokens = self._session.run(None, {name: known[name] for name in self._inputs})[0][0]
        mean: NDArray[np.float32] = np.atleast_2d(tokens).mean(axis=0)
        return mean / np.linalg.norm(mean)
