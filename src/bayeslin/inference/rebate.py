"""The correction that keeps a huge effect from hiding smaller ones under the default prior.

A g-prior has one scale. A huge effect drives it up, and every further direction is then charged an
Ockham factor of √(1 + g), as if it too were meant to be huge (the conditional Lindley paradox; Som,
Hans and MacEachern, 2016). The rebate returns what is charged beyond a fair price. It is continuous
in the data, needs no list of the huge effects, and leaves each model's own posterior as it was.
"""

import math

from bayeslin.arrays import TINY

FAIR = 4.0  # 1 + g over 1 + n, for an effect of about two noise sds


def rebate_for(kept: float, count: float, stretch: float) -> float:
    """The log of the factor on a model's evidence for each direction that it has.

    `kept` is the posterior mean of 1/(1 + g) over all the models, before any rebate.
    """
    return max(0.0, -math.log(max(kept, TINY) * FAIR * (1 + count * stretch**2)) / 2)
