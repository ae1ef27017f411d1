"""How a client interprets the entries in its list of servers."""

from typing import Literal, NamedTuple


class Dialect(NamedTuple):
    """One client's rules for the variables, environment and timeout of a server's entry."""

    title: str
    # How it writes a variable in a value: "${}", "${env:}" or "{env:}"; "$" if $X works as well
    # as ${X}; "${} !" if a value can also be a !command; None if it has none.
    variables: str | None
    if_unset: Literal["keep", "empty"]
    passes_env: bool | tuple[str, ...]  # as `inherit_env` would say it
    timeout_unit: float  # of `timeout`, in seconds; 0 if that is not about calls
