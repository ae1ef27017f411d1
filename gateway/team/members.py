"""One user's part of a shared gateway: their view of the store, their policy and their rate."""

import math
import re
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from gateway.pipeline.workspace import Workspace
from gateway.team.identity import User
from policies.base.errors import UserError
from policies.base.places import Places
from policies.file.model import Policy
from policies.rules.roles import policy_for
from sandbox.confinement import guest
from sandbox.workers.reader_client import ReaderClient

_MINUTE = 60


class Member(Workspace):
    def __init__(self, whole: Workspace, user: User) -> None:
        """Unlike a workspace it opens nothing, and there is nothing of it to close."""
        self.user, self.places = user, whole.places
        self.store = whole.store.of(user.name)
        self.reader = ReaderClient(self.store, beside=whole.reader)
        self.refreshed = -math.inf
        self._whole = whole
        self._secrets: dict[str, str] = {}
        self.policy = self._own_policy()
        self._calls: deque[float] = deque()

    def refresh(self) -> bool:
        """Take up the gateway's policy and the user's secrets. Says whether anything changed."""
        self.refreshed = time.monotonic()
        if self._whole.policy.personal:
            with suppress(UserError):  # While the store is away, those last read stand.
                self._secrets = self.store.vault.secrets()
        policy = self._own_policy()
        if has_changed := policy != self.policy:
            self.policy = policy
        return has_changed

    def admit(self) -> None:
        if not (self.policy.role and (rate := self.policy.role.calls_per_minute)):
            return
        now, calls = time.monotonic(), self._calls
        while calls and calls[0] <= now - _MINUTE:
            calls.popleft()
        if len(calls) >= rate:
            raise UserError(
                f"Refused: the user's role has a limit of {rate} calls_per_minute. "
                f"Try again in {math.ceil(calls[-rate] + _MINUTE - now)} s."
            )
        calls.append(now)

    def _own_policy(self) -> Policy:
        whole = self._whole.policy
        if not guest.may_be_shown(self.places.project):
            roles = {name: role._replace(scripts=False) for name, role in whole.roles.items()}
            whole = whole._replace(roles=roles)
        denials = (*whole.permissions.deny, *_own_files(whole, self.places))
        whole = whole._replace(permissions=whole.permissions._replace(deny=denials))
        return policy_for(whole, self.user.roles, self._secrets)


def _own_files(policy: Policy, places: Places) -> list[str]:
    """Rules that keep the gateway's store and settings from users, should the project hold them."""
    upstreams = (*policy.upstreams.values(), *policy.personal.values())
    named = [Path(upstream.env_file).expanduser() for upstream in upstreams if upstream.env_file]
    paths = [places.data, *policy.files, *(f.parent / name for f in policy.files for name in named)]
    spelled = (re.sub(r"[][*?\\]", r"\\\g<0>", path.resolve().as_posix()) for path in paths)
    return ["Read(.env*)", *(f"Read(/{path}{end})" for path in spelled for end in ("", "/**"))]
