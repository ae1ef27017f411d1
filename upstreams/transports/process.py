"""Starts a stdio upstream so that none of its processes can outlive the gateway.

Standard library only: upstreams start while the SDK is still loading.
"""

import errno
import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import IO, cast

from policies.base.python import module_command
from policies.file.model import Upstream
from upstreams.errors import UpstreamError
from upstreams.transports import TREE_VARIABLE

HAS_PIPES = os.name == "posix"

_INHERITED = """
    HOME LOGNAME PATH SHELL TERM USER LANG LC_ALL LC_CTYPE TZ TMPDIR
    DISPLAY WAYLAND_DISPLAY XAUTHORITY XDG_RUNTIME_DIR
    SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS
""".split()  # noqa: SIM905
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
# The second read returns when our end of the pipe closes, which even SIGKILL brings about.
# Until then the guard costs a sleeping shell rather than an interpreter.
_GUARD = 'read -r leader; read -r _; exec "$@" "${leader:-0}"'


def environment(upstream: Upstream, ours: Mapping[str, str] = os.environ) -> dict[str, str]:
    """A base without secrets, and what the policy declares or lets it inherit."""
    base = {name: ours[name] for name in _INHERITED if name in ours}
    proxies = {name: ours[name] for name in _PROXIES if "@" not in ours.get(name, "@")}
    inherited = {name: ours[name] for name in ours if _inherits(upstream.inherit_env, name)}
    return {**base, **proxies, **inherited, **upstream.env}


def _inherits(wanted: bool | tuple[str, ...], name: str) -> bool:
    """A variable that is named is inherited. Among globs, one that begins with `!` excludes."""
    if isinstance(wanted, bool):
        return wanted
    matching = [glob for glob in wanted if fnmatchcase(name.upper(), glob.upper().lstrip("!"))]
    return name in wanted or (bool(matching) and not any(glob[:1] == "!" for glob in matching))


class ChildProcess:
    """An upstream's process, with the guard that ends its tree if the gateway is killed."""

    def __init__(self, name: str, upstream: Upstream) -> None:
        self.mark = os.urandom(12).hex()
        reaper = module_command("upstreams.transports.reaper", self.mark)
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "ctx-gateway-guard", *reaper],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            self.process = subprocess.Popen(
                [upstream.command or "", *upstream.args],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**environment(upstream), TREE_VARIABLE: self.mark},
                cwd=upstream.cwd,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            self._dismiss_guard()
            raise cannot_start(name, upstream, error) from error
        pipes = self.process.stdin, self.process.stdout, self.process.stderr
        self.stdin, self.stdout, self.stderr = cast(tuple[IO[bytes], IO[bytes], IO[bytes]], pipes)
        assert self._guard.stdin
        self._guard.stdin.write(b"%d\n" % self.process.pid)

    def stop(self, patience: float = 1) -> None:
        """Close its input, give it `patience` seconds to leave, then end its whole tree."""
        from upstreams.transports import reaper  # Loads psutil, which a start never needs.

        known = reaper.tree(self.process.pid, self.mark) if self.process.poll() is None else ()
        self.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(patience)
        reaper.end_tree(self.process.pid, self.mark, known)
        self._dismiss_guard()

    def _dismiss_guard(self) -> None:
        self._guard.kill()
        self._guard.communicate()


def start_all(upstreams: Mapping[str, Upstream]) -> dict[str, ChildProcess]:
    """A head start. An upstream that fails is left for its supervisor to try again and report."""
    children = {}
    for name, upstream in upstreams.items():
        if HAS_PIPES and upstream.command and not upstream.lazy:
            with suppress(UpstreamError, OSError):
                children[name] = ChildProcess(name, upstream)
    return children


def cannot_start(name: str, upstream: Upstream, error: Exception) -> UpstreamError:
    cause = getattr(error, "strerror", None) or error
    culprit = getattr(error, "filename", None) or upstream.command
    key = "cwd" if culprit == upstream.cwd else "command"
    step = f"Check its {key} in the policy."
    if getattr(error, "errno", None) == errno.EMFILE:
        step = "Raise the gateway's `ulimit -n`, or make its upstreams `shared`."
    return UpstreamError(f"Upstream {name} could not start: {culprit}: {cause}. {step}")
