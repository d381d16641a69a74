"""What a model keeps from one run to the next."""

import operator
from collections.abc import Mapping
from typing import Any

from sureshot import _native
from sureshot._error import Error


class State:
    """The tensors that `state=` has paired, from `new_state`. It serves one run at a time."""

    def __init__(self, native: _native.State) -> None:
        self._native = native

    def truncate(self, length: int) -> None:
        """Keeps the first `length` rows of each cache. Refuses a state with no length, or with less."""
        if not 0 <= operator.index(length) < 2**63:
            raise Error(f"a state cannot have the length {length}")
        self._native.truncate(length)

    def copy(self) -> "State":
        """The two then go their own ways."""
        return State(self._native.copy())

    def reset(self) -> None:
        """Makes it as new, so the next run may have other sizes too."""
        self._native.reset()

    __copy__ = copy

    def __deepcopy__(self, _: object) -> "State":
        return self.copy()


State.__module__ = "sureshot"


def kept_among(info: Mapping[str, Any], role: str) -> list[Any]:
    """Those of a manifest's "inputs", or of its "outputs", that are its state's."""
    count = len(info["state"]["tensors"]) if "state" in info else 0
    return list(info[role][len(info[role]) - count :])
