"""Serves many clients over streamable HTTP, until a signal says to stop."""

import asyncio
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn

from gateway.pipeline.workspace import Workspace
from gateway.server import access, lifecycle
from gateway.server.launch import Launch
from gateway.server.routes import Routes
from policies.base.errors import UserError
from sandbox.confinement import guest

DRAIN_SECONDS = 25
"""Within the 30 s that Kubernetes gives a container."""
_LAST_WRITES_SECONDS = 0.2


def run(launch: Launch, address: access.Address) -> None:
    policy = launch.read_policy()
    access.check_exposure(address, policy.http.token or policy.http.has_users)
    if any(role.scripts for role in policy.roles.values()) and not guest.may_be_shown(
        launch.places.project
    ):
        raise UserError(
            f"A role has scripts, which could read all of {launch.places.project}. "
            "Give --project a folder that is meant for the users."
        )
    _allow_many_descriptors()
    workspace = Workspace(launch.places, policy)
    with _listen(address) as listener, lifecycle.serving(workspace):
        address = address._replace(port=listener.getsockname()[1])
        asyncio.run(_serve(launch, workspace, address, listener))


def _allow_many_descriptors() -> None:
    """The usual 1,024 are gone after a few dozen clients with upstreams of their own."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            wanted = 10_240 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _listen(address: access.Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        raise UserError(
            f"Cannot listen on {address.host}:{address.port}: {error.strerror}. Choose another."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def _serve(
    launch: Launch, workspace: Workspace, address: access.Address, listener: socket.socket
) -> None:
    routes, policy = Routes(launch, workspace, address), workspace.policy
    drain = DRAIN_SECONDS if policy.http.has_users or policy.store.url else 0
    config = uvicorn.Config(
        routes, lifespan="off", ws="none", log_config=None, timeout_graceful_shutdown=drain + 2
    )
    web = _WebServer(config)
    signals = asyncio.Semaphore(0)
    lifecycle.on_stop_signal(signals.release)
    async with routes.running():
        serving = asyncio.create_task(web.serve([listener]))
        print(f"Serving on {address.origin}/mcp", file=sys.stderr)
        await signals.acquire()
        # The port closes, so a proxy sends new calls elsewhere. A second signal ends the wait.
        web.should_exit, deadline = True, time.monotonic() + drain
        while drain and time.monotonic() < deadline and signals.locked():
            was_idle = not routes.clients.in_flight
            await asyncio.sleep(_LAST_WRITES_SECONDS)
            if was_idle and not routes.clients.in_flight:
                break
        routes.is_stopping = True
    await serving


class _WebServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Streams never end by themselves, so we must hear of a signal first and end them."""
        yield
