"""One request from the client, as either transport hands it to a session."""

import asyncio
from collections.abc import Callable, Mapping

from mcp.shared.exceptions import ConnectionClosedError, NoBackChannelError
from mcp.shared.jsonrpc_dispatcher import progress_token_from_params

from policies.base.json_values import Json
from upstreams.caller import Caller, CannotAsk
from upstreams.wire import eras
from upstreams.wire.dispatcher import Channel


class Request(Caller):
    def __init__(
        self,
        channel: Channel,
        method: str,
        params: Json,
        stateless: bool,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__()
        self.id = channel.request_id
        self.method = method
        self.params = params
        self.stateless = stateless
        self.headers = headers
        self._channel = channel
        if meta := eras.part(params, "_meta"):
            self.progress_token = progress_token_from_params(params)
            self.capabilities = eras.part(meta, eras.CAPABILITIES)
            self.log_level = meta.get(eras.LOG_LEVEL)

    async def notify(self, method: str, params: Json) -> None:
        if method == "notifications/progress":
            if self.progress_token is None:
                return
            params = {**params, "progressToken": self.progress_token}
        elif method == "notifications/message":
            filtered = self.stateless or self.log_level
            if filtered and not eras.wants_log(self.log_level, params.get("level")):
                return
        await self._channel.notify(method, params)

    def after_reply(self, chore: Callable[[], None]) -> None:
        asyncio.get_running_loop().call_soon(chore)

    async def ask(self, method: str, params: Json) -> Json:
        if self.stateless:
            return await super().ask(method, params)
        try:
            return await self._channel.send_raw_request(method, params)
        except (NoBackChannelError, ConnectionClosedError) as error:
            raise CannotAsk(str(error)) from error
