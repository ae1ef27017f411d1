"""The process in which the model runs. It is sent texts and vectors, and keeps neither."""

import hashlib
from pathlib import Path

from policies.base import utf8
from policies.base.errors import UserError
from sandbox.meaning import protocol
from sandbox.meaning.encoder import Encoder
from sandbox.workers.child import Announce, serve
from sandbox.workers.messages import Message


class Handler:
    """Answers requests, of which the first must be `Load`."""

    _encoder: Encoder

    def answer(self, request: Message, _: Announce) -> Message:
        match request:
            case protocol.Load():
                return self._load(Path(request.weights), Path(request.tokenizer))
            case protocol.Split():
                return _split(request)
            case protocol.Embed():
                return protocol.Vectors(self._encoder.pack(request.passages))
            case protocol.Compare():
                found = self._encoder.nearest(request.queries, request.collections, request.count)
                return protocol.Similarities(found)
        raise TypeError(request)

    def _load(self, weights: Path, tokenizer: Path) -> protocol.Loaded:
        try:
            self._encoder = Encoder(weights, tokenizer)
        except Exception as error:  # The runtime's errors have no other base class.
            cause = utf8.clip(" ".join(str(error).split()), 300)
            raise UserError(f"The model {weights} cannot be used: {cause}") from error
        fingerprint = hashlib.sha256(tokenizer.read_bytes())
        with weights.open("rb") as file:
            return protocol.Loaded(hashlib.file_digest(file, lambda: fingerprint).hexdigest())


def _split(request: protocol.Split) -> protocol.Passages:
    from sandbox.reader.formats.model import ReadingHints
    from sandbox.reader.search.meaning import passages_of
    from sandbox.reader.texts import Text
    from store.sources import Hints

    text = Text(utf8.decode(request.data), hints=ReadingHints(*Hints.from_json(request.hints)))
    if not (request.is_indexed or text.is_document):
        return protocol.Passages([])
    return protocol.Passages([protocol.Passage(*each) for each in passages_of(text.index)])


if __name__ == "__main__":
    serve(Handler().answer)
