"""A log of any size with one line to find, and searches that a reader of it might make."""

import itertools
import random
import re
import string
import time
from collections.abc import Iterator
from pathlib import Path

NEEDLE_QUERY = "zephyrine"
NEEDLE_ANSWER = "Tromsoe"
_NEEDLE = f"2026-03-02T09:00:00.000Z INFO  [main] depot: {NEEDLE_QUERY} reached {NEEDLE_ANSWER}\n"

_TEMPLATES = {
    'INFO  [http-{n}] access: {ip} "GET /{noun}s/{id} HTTP/1.1" 200 {size} {ms}ms rid={hex}': 240,
    'INFO  [http-{n}] access: {ip} "POST /{noun}s HTTP/1.1" 201 {size} {ms}ms rid={hex}': 80,
    'WARN  [http-{n}] access: {ip} "GET /static/{hex}.js HTTP/1.1" 404 0 {ms}ms': 15,
    "DEBUG [pool-{n}] db: SELECT * FROM {noun}s WHERE id = {id} took {ms}ms": 150,
    "DEBUG [pool-{n}] cache: miss for key {noun}:{id}, loading from {host}": 90,
    "INFO  [worker-{n}] jobs: finished {verb}_{noun} job {uuid} in {ms}ms": 110,
    "INFO  [worker-{n}] queue: committed offset {id} of {noun}-events partition {n}": 70,
    "INFO  [auth-{n}] login: accepted key for {user} from {ip} port {size}": 50,
    "WARN  [auth-{n}] login: wrong password for {user} from {ip}": 12,
    "INFO  [io-{n}] storage: wrote /var/data/{noun}s/{hex}.parquet ({size} bytes) to {host}": 60,
    "INFO  [mail-{n}] outbox: sent {noun} notice to {user}@example.com, message {uuid}": 30,
    "DEBUG [main] health: {host} answered in {ms}ms": 50,
    "INFO  [gc] memory: pause of {ms}ms freed {size}K": 20,
    "WARN  [pool-{n}] db: slow query on {noun}s held a lock for {ms}ms": 10,
    "WARN  [worker-{n}] jobs: retrying {verb}_{noun} job {uuid}, attempt {n}": 8,
    "ERROR [io-{n}] storage: connection to {host} ({ip}) reset by peer": 3,
    "ERROR [worker-{n}] jobs: could not {verb} {noun} {id}\n{trace}": 3,
    "FATAL [main] storage: no space left on {host}": 0.02,
}
_NOUNS = ("order", "invoice", "cart", "customer", "parcel", "refund", "coupon", "review", "product")
_VERBS = ("sync", "export", "validate", "archive", "price", "notify", "merge")
_USERS = ("amara", "bjorn", "chen", "dalia", "emeka", "farid", "greta", "hiro", "ines", "jonas")
_FAULTS = ("java.net.SocketTimeoutException: Read timed out", "java.lang.IllegalStateException")


def sized(size: int, source: Path | None = None) -> bytes:
    """At most `size` bytes of whole lines: generated, or those of `source` over and over."""
    if source:
        entries = itertools.cycle(source.read_text("utf-8-sig", "replace").splitlines())
    else:
        entries = _generate(random.Random(0))
    lines, room = [], size - len(_NEEDLE)
    for entry in entries:
        line = f"{entry}\n".encode()
        if (room := room - len(line)) < 0:
            break
        lines.append(line)
    lines.insert(len(lines) * 9 // 10, _NEEDLE.encode())
    return b"".join(lines)


def queries(log: bytes, count: int) -> list[str]:
    """One to three neighbouring words from lines taken at random, so common and rare ones mix."""
    chance, found = random.Random(1), []
    for line in chance.choices(log.splitlines(), k=count * 20):
        if words := re.findall(r"\w{4,}", line.decode()):
            start = chance.randrange(len(words))
            found.append(" ".join(words[start : start + chance.randint(1, 3)]))
    return list(dict.fromkeys(found))[:count]


def _generate(chance: random.Random) -> Iterator[str]:
    number, pick = chance.randrange, chance.choice
    addresses = [f"10.{number(8)}.{number(256)}.{number(1, 255)}" for _ in range(3000)]

    def frame() -> str:
        noun = pick(_NOUNS)
        name = f"{noun.title()}Service"
        return f"\tat com.example.{noun}.{name}.{pick(_VERBS)}({name}.java:{number(20, 400)})"

    values = {
        "n": lambda: number(1, 17),
        "id": lambda: number(10**5, 10**7),
        "ms": lambda: int(chance.lognormvariate(3, 1.2)),
        "size": lambda: number(200, 65_000),
        "hex": lambda: chance.randbytes(6).hex(),
        "uuid": lambda: "-".join(chance.randbytes(part).hex() for part in (4, 2, 2, 2, 6)),
        "ip": lambda: pick(addresses),
        "host": lambda: f"node-{number(40):02}.internal",
        "user": lambda: f"{pick(_USERS)}{number(300)}",
        "noun": lambda: pick(_NOUNS),
        "verb": lambda: pick(_VERBS),
        "trace": lambda: "\n".join([pick(_FAULTS), *(frame() for _ in range(number(5, 15)))]),
    }
    fields = {
        template: [name for _, name, _, _ in string.Formatter().parse(template) if name]
        for template in _TEMPLATES
    }
    milliseconds = 1_772_438_400_000
    while True:
        for template in chance.choices(list(_TEMPLATES), list(_TEMPLATES.values()), k=1000):
            milliseconds += number(120)
            second = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(milliseconds // 1000))
            message = template.format_map({name: values[name]() for name in fields[template]})
            yield f"{second}.{milliseconds % 1000:03}Z {message}"
