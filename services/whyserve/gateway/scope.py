"""What a call that is made of other calls has to work with. It waits on the store, and on those calls."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from whyserve.gateway.access.callers import NEEDED_ROLE
from whyserve.gateway.visits import Visit
from whyserve.models.repository import Repository
from whyserve.store.database import Store

type Caller = Callable[[str, Any], Any]
"""Makes one of the API's calls by its name."""


@dataclass(frozen=True)
class Scope:
    repository: Repository
    store: Store
    visit: Visit
    unchecked: Caller

    def call(self, rpc: str, request: Any) -> Any:
        """With the roles of whoever made the visit."""
        self.visit.caller.require_role(NEEDED_ROLE[rpc], "that")
        return self.unchecked(rpc, request)
