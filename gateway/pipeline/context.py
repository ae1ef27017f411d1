"""What most tools are given: the project, and the session that is calling."""

import logging
from typing import NamedTuple

from anyio import to_thread

from gateway.clients.registry import profile
from gateway.pipeline import interception, results
from gateway.pipeline.calls import Call, Outcome
from gateway.pipeline.workspace import Workspace
from policies.base.json_values import Json
from policies.base.utf8 import utf8_length
from policies.file.model import Pack, Policy, ToolRule
from policies.rules.tools import rule_for

log = logging.getLogger(__name__)


class Context(NamedTuple):
    workspace: Workspace
    session: str
    client: str | None

    @property
    def policy(self) -> Policy:
        return self.workspace.policy

    async def intercept(
        self,
        result: Json,
        call: Call,
        label: str = "",
        intent: str | None = None,
        rule: ToolRule | None = None,
        pack: Pack = "off",
        as_code: bool = False,
    ) -> Outcome:
        """The result as it is, or its digest once it is stored."""
        rule = rule or rule_for(self.policy, call.name)
        threshold = interception.threshold_for(self.policy, rule, intent)
        if pack == "off" and not result.get("structuredContent"):
            # Most results are small text, and are not worth the trip to a thread.
            raw = results.visible_text(result)
            if threshold is None or (len(raw) <= threshold and utf8_length(raw) <= threshold):
                return Outcome(result, raw)
        if rule.threshold is None and self._client_would_cut(result):
            # Source code has a higher threshold so that it arrives whole, which here it would not.
            rule = rule._replace(threshold=threshold)
        origin = interception.origin_of(self.policy, call.name, call.arguments, self.session, label)
        try:
            return await to_thread.run_sync(
                interception.intercept,
                self.workspace,
                result,
                origin,
                intent,
                rule,
                self.client,
                pack,
                as_code,
            )
        except Exception:
            # The call has run and may not be repeated, so no bug of ours may cost its result.
            log.warning("The result of %s is passed on whole.", call.name, exc_info=True)
            return Outcome(result, results.visible_text(result))

    def _client_would_cut(self, result: Json) -> bool:
        cap = profile(self.client).result_cap
        text = results.visible_text({"content": result.get("content")}, media=False)
        return cap is not None and len(text) > cap
