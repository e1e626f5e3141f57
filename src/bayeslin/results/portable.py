"""Answers that can be pickled, to go to another process."""

from typing import Any


class Portable:
    """Its state goes through cloudpickle, since what is yet to be worked out is in closures."""

    def __getstate__(self) -> bytes:
        import cloudpickle

        return cloudpickle.dumps(
            {n: v for n, v in vars(self).items() if not hasattr(type(self), n)}
        )

    def __setstate__(self, state: Any) -> None:
        import cloudpickle

        vars(self).update(cloudpickle.loads(state))
