"""What the measures of one run share: its folder, its logs, its contenders and their turns."""

import contextlib
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from benchmarks.hooks import bare_python
from benchmarks.speed import logs
from benchmarks.speed.contenders import Contender, Direct, Gateway
from benchmarks.speed.meters import Client, WrongAnswer
from tests.support.wire import ProtocolError

Figures = dict[str, float]
_FAULTS = (WrongAnswer, ProtocolError, EOFError, OSError, ValueError)


class Run:
    def __init__(
        self,
        folder: Path,
        peers: list[Contender],
        rounds: int,
        script: Path,
        source_log: Path | None,
        shrink: int,
    ) -> None:
        self.folder, self.peers, self.rounds, self.script = folder, peers, rounds, script
        self.python = bare_python(folder / "venv")
        self.direct, self.gateway = Direct([]), Gateway(self.python)
        self.payloads = folder / "payloads"
        self.payloads.mkdir()
        self.upstream = [self.python, str(script), "--payloads", str(self.payloads)]
        self.failures: dict[str, str] = {}
        self._source_log, self._shrink = source_log, shrink

    def scaled(self, amount: int, least: int = 2) -> int:
        return max(least, amount // self._shrink)

    def log(self, size: int) -> Path:
        path = self.payloads / f"{size}.log"
        if not path.exists():
            path.write_bytes(logs.sized(self.scaled(size, least=50_000), self._source_log))
        return path

    def able_to(self, *abilities: str) -> list[Contender]:
        return [one for one in (self.gateway, *self.peers) if one.abilities & set(abilities)]

    def new_home(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    @contextlib.contextmanager
    def session(self, contender: Contender, home: Path | None = None) -> Iterator[Client]:
        """A new process that has listed its tools and, if a proxy, reached its upstream."""
        with contender.start(home or self.new_home(), self.upstream) as client:
            client.initialize().tools()
            if "proxy" in contender.abilities:
                contender.echo(client)
            yield client

    @contextlib.contextmanager
    def tolerating(self, name: str) -> Iterator[None]:
        """A peer's failure goes into the report; any other ends the run."""
        try:
            yield
        except _FAULTS as error:
            if name not in [peer.name for peer in self.peers]:
                raise
            self.failures[name] = " ".join(str(error).split())[-300:]

    def interleave(
        self, turns: Iterable[tuple[str, Callable[[], Figures]]], repeats: int = 1
    ) -> dict[str, Figures]:
        """Take turns, each round starting one later. Gives medians by figure, then by name."""
        order = list(turns)
        samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for _ in range(self.rounds * repeats):
            for name, turn in order:
                with self.tolerating(name):
                    for figure, value in turn().items():
                        samples[figure][name].append(value)
            order.append(order.pop(0))
        return {
            figure: {name: statistics.median(values) for name, values in by_name.items()}
            for figure, by_name in samples.items()
        }
