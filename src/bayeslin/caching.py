"""What is worked out once."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

__all__ = ["cached_property", "remembered"]

Result = TypeVar("Result")


def remembered(compute: Callable[..., Result]) -> Callable[..., Result]:
    """As `functools.cache`, whose wrapper of a local function cannot be pickled."""
    known: dict[Any, Result] = {}

    def recall(*arguments: Any) -> Result:
        if arguments not in known:
            known[arguments] = compute(*arguments)
        return known[arguments]

    return recall


if TYPE_CHECKING:
    from functools import cached_property  # noqa: TID251
else:

    class cached_property:
        """The standard one, less the lock that Python 3.11 shares among all instances.

        Under that lock unrelated fits wait for each other, and a forked child can wait for ever.
        """

        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self._compute, self.__doc__ = compute, compute.__doc__

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            return instance.__dict__.setdefault(self._compute.__name__, self._compute(instance))
