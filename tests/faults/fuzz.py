"""`python -m tests.faults.fuzz TARGET FOLDER [libFuzzer flags]` fuzzes one target with atheris.

It goes on after a failure, and keeps the shortest input for each failing line in FOLDER/findings.
"""

import sys
import traceback
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["gateway", "policies", "sandbox", "store"]):
    from sandbox.reader.formats import registry
    from tests.faults.targets import TARGETS

    registry.formats()


def text_of(data):
    try:
        return data.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:
        return data.decode("latin-1")


def main(name, folder, *flags):
    check, seeds = TARGETS[name]
    corpus, findings = Path(folder, "corpus"), Path(folder, "findings")
    for made in (corpus, findings):
        made.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_text(seed, encoding="utf-8")

    def try_one(data):
        try:
            check(text := text_of(data))
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            path = findings / f"{Path(frame.filename).stem}-{frame.lineno}"
            report = f"{text!a}\n{traceback.format_exc(limit=-6)}"
            if not path.exists() or len(report) < path.stat().st_size:
                path.write_text(report, encoding="ascii", errors="backslashreplace")

    atheris.Setup([sys.argv[0], str(corpus), f"-artifact_prefix={findings}/", *flags], try_one)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
