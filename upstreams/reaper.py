"""Ends an upstream's process tree. Its guard runs this module once the gateway is gone."""

import os
import signal
import sys
import time
from collections.abc import Iterable
from contextlib import suppress

import psutil

from upstreams.process import TREE_VARIABLE

_GRACE_SECONDS = 1


def tree(leader: int, mark: str) -> list[psutil.Process]:
    """The leader's session, whoever inherited its mark, and the descendants of both."""
    found, children = [], dict[int, list[psutil.Process]]()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            children.setdefault(process.ppid(), []).append(process)
            if 0 < leader == os.getsid(pid) or process.environ().get(TREE_VARIABLE) == mark:
                found.append(process)
    for process in found:
        found.extend(children.pop(process.pid, ()))
    return list(set(found))


def end_tree(leader: int, mark: str, known: Iterable[psutil.Process] = ()) -> None:
    """`known` are members seen earlier, which may have been orphaned since."""
    members = set(known)
    for ending in (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL):
        # Looked up afresh each round: a process may start another as it dies.
        members = set(filter(_alive, members.union(tree(leader, mark))))
        if not members:
            return
        for process in members:
            with suppress(psutil.Error):
                process.send_signal(ending)
        deadline = time.monotonic() + _GRACE_SECONDS
        while any(map(_alive, members)) and time.monotonic() < deadline:
            time.sleep(0.01)


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


if __name__ == "__main__":
    end_tree(leader=int(sys.argv[2]), mark=sys.argv[1])
