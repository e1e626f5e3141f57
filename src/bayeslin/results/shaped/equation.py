"""A learned shape, written out with numbers."""

import numpy as np

from bayeslin.arrays import TINY
from bayeslin.formatting.numbers import to_step
from bayeslin.formula.equations import with_values
from bayeslin.formula.terms import as_category
from bayeslin.names import quoted
from bayeslin.results.analysis import Analysis
from bayeslin.results.shaped.draws import best_fit, even_draws


def equation_with_numbers(analysis: Analysis, allowed: float) -> str:
    """The shapes at the best fit. Rounding an unknown moves the curve by up to `allowed`."""
    shapes = analysis.winning_shapes
    point = best_fit(analysis)
    design = analysis.summary.design
    extents = (design.extents[quoted(name)] for name in analysis.model.model_space.shaped)
    counts = (
        len(design.plan.levels(as_category(n).text)) for n in design.plan.model_space.shaped_by
    )
    codes = [np.random.default_rng(0).integers(count, size=2001) for count in counts]
    grid = np.array([*(np.linspace(own.low, own.high, 2001) for own in extents), *codes])
    reaches = np.abs(shapes.slopes(point, grid)).max(axis=0) + TINY
    widths = np.ptp(
        np.quantile(even_draws(analysis)[:, shapes.slots], [0.25, 0.75], axis=0), axis=0
    )
    steps = np.minimum(allowed / reaches, 0.01 * np.abs(point[shapes.slots]))
    steps = steps if analysis.comparison.fits_exactly else np.minimum(steps, 0.05 * widths)
    each = zip(shapes.names, point[shapes.slots].tolist(), steps.tolist(), strict=True)
    values = {name: float(to_step(value, step)) for name, value, step in each}
    return with_values(shapes.expression, values | shapes.firsts).text
