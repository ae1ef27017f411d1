"""What a running gateway does on either transport: log, follow the policy, and stop on a signal."""

import asyncio
import contextlib
import gc
import logging
import signal
import sys
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator

from gateway.pipeline.workspace import Workspace
from gateway.server.launch import ServeOptions, notices_of
from gateway.server.session import AgentSession
from policies.base.errors import UserError
from policies.file.model import Policy
from store.errors import StoreError
from store.health import Action
from upstreams.pool import UpstreamPool

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_CONFIRM_SECONDS = 0.1
_COMMAND_POLL_SECONDS = 1
# A call waits this long for a busy thread after each of its system calls. Python's own is 5 ms.
_THREAD_SWITCH_SECONDS = 0.0005


@contextlib.contextmanager
def serving(workspace: Workspace) -> Iterator[None]:
    """Set the process up for serving, and close the workspace afterwards."""
    logging.basicConfig(level=logging.WARNING, format="ctx-gateway: %(message)s")
    announce(workspace.policy)
    gc.freeze()  # The SDK's models live for ever, and every full collection would visit them.
    sys.setswitchinterval(_THREAD_SWITCH_SECONDS)
    with contextlib.closing(workspace), workspace.serving():
        yield


def announce(policy: Policy) -> None:
    """Log the policy's notices."""
    for notice in notices_of(policy):
        logger.warning("%s", notice)


def on_stop_signal(stop: Callable[[], object]) -> None:
    loop = asyncio.get_running_loop()
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if number := getattr(signal, name, None):
            try:
                loop.add_signal_handler(number, stop)
            except NotImplementedError:  # Windows
                signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop))


async def watch_policy(
    launch: ServeOptions,
    workspace: Workspace,
    sessions: Callable[[], Iterable[AgentSession]],
    prepare: Callable[[], Awaitable[None]] | None = None,
) -> None:
    """Apply each edit of the policy. Reading it all again also sees `env_file` and trust change."""
    seen: Policy | str = launch.comparable(workspace.policy)
    pause = _POLL_SECONDS
    while True:
        await asyncio.sleep(pause)
        started = time.monotonic()
        launch = launch._replace(places=workspace.places)
        reading, _ = await asyncio.to_thread(_read, launch)
        pause = _POLL_SECONDS + min(50 * (time.monotonic() - started), 3)
        if reading == seen:
            continue
        await asyncio.sleep(_CONFIRM_SECONDS)  # An editor may have been half way through saving.
        again, policy = await asyncio.to_thread(_read, launch)
        if again != reading or launch.places != workspace.places:
            continue
        seen = reading
        if policy:
            known = notices_of(workspace.policy)
            warnings = [notice for notice in notices_of(policy) if notice not in known]
            workspace.policy = policy
            logger.warning("The policy has changed, and now applies.")
            if prepare:
                await prepare()
            await asyncio.gather(*(session.apply_policy() for session in sessions()))
        else:
            warnings = [f"The last good policy stays in force, because of this: {reading}"]
        for warning in warnings:
            logger.warning("%s", warning)
            for session in sessions():
                if not session.gateway.policy.role:  # It may quote the server's files.
                    session.warn(warning)


async def watch_server_commands(
    workspace: Workspace, pools: Callable[[], Iterable[UpstreamPool]]
) -> None:
    """Carry out `servers restart` and `servers approve`, which arrive through the store."""
    started, done = time.time(), set[tuple[str, Action, float]]()
    while True:
        await asyncio.sleep(_COMMAND_POLL_SECONDS)
        with contextlib.suppress(StoreError):
            commands = await asyncio.to_thread(workspace.store.health.requests)
            await asyncio.gather(
                *(
                    pool.run_command(name, action)
                    for name, action, given in commands - done
                    if given > started
                    for pool in pools()
                )
            )
            done = commands


def _read(launch: ServeOptions) -> tuple[Policy | str, Policy | None]:
    """Something to compare readings by, and the policy if it is sound."""
    try:
        policy = launch.read_policy()
    except (UserError, OSError) as error:
        return str(error), None
    return launch.comparable(policy), policy
