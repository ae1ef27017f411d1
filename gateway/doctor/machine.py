"""Checks of the policy, the store and the means of running scripts."""

import sys
from collections.abc import Iterator

from gateway.doctor.findings import Finding, failure, fine, warning
from policies.base.errors import UserError
from policies.base.places import Places
from policies.file.model import Policy
from sandbox import confinement
from sandbox.probe import succeeds
from sandbox.reader.search.engine import engine
from sandbox.scripts import runner, runtimes
from store.api import open_store


def check_policy(policy: Policy, places: Places) -> Iterator[Finding]:
    read = ", ".join(map(str, policy.files))
    yield fine("policy", read or f"defaults, as there is no {places.user_policy}")
    for notice in policy.notices:
        yield warning("policy", notice)


def check_installation() -> Finding:
    """Our own child processes ignore PYTHONPATH and the user's packages."""
    if succeeds(sys.executable, "-I", "-c", "import gateway, psutil"):
        return fine("installation", f"Python {sys.version.split()[0]} in {sys.prefix}")
    detail = "`python -I` cannot import it, as after `pip install --user`, so queries will fail"
    return failure("installation", detail, "Install it again with pipx, `uv tool`, or in a venv.")


def check_store(policy: Policy, places: Places) -> Finding:
    try:
        with open_store(places, url=policy.store.url) as store:
            return fine("store", store.check())
    except UserError as error:
        cause, _, step = str(error).rpartition(". ")
        return failure("store", f"{cause}.", step)


def check_search() -> Finding:
    try:
        return fine("search", engine())
    except UserError as error:
        return failure("search", str(error), "Reinstall under a Python whose SQLite has FTS5.")


def check_runtimes(places: Places) -> Finding:
    found = [name for name in runtimes.LANGUAGES if runtimes.find_runtime(name, places.project)]
    absent = ", ".join(name for name in runtimes.LANGUAGES if name not in found)
    return fine("runtimes", ", ".join(found) + (f" (not installed: {absent})" if absent else ""))


def check_confinement(policy: Policy, places: Places) -> Iterator[Finding]:
    level = confinement.level(policy.sandbox)
    detail = f"{level.name}; {'; '.join(level.gaps)}"
    yield Finding("OK" if level.confines else "WARN", "confinement", detail, level.advice)
    if problem := runner.trial(policy, places):
        fix = level.advice or "Check [sandbox] and [permissions] in the policy, and the PATH."
        yield failure("scripts", problem.removesuffix(fix).strip(), fix)
    else:
        yield fine("scripts", "a trial script ran")
