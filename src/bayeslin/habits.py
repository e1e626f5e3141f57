"""What users of R, statsmodels and SciPy are used to writing, and what to write here."""

_NO_GLM = "bayeslin has only normal-type noise, and no logistic or Poisson regression."
_NO_STARTS = "Starting values are not needed. To keep an unknown within limits, give bounds=."

FUNCTIONS_ELSEWHERE = {
    **dict.fromkeys(("s", "ps", "lo"), "Write smooth(x), or smooth(x, by=g)."),
    **dict.fromkeys(("te", "ti", "t2"), "Write smooth(x, z) for a surface."),
    **dict.fromkeys(
        ("bs", "ns", "cr", "rcs"), "Write spline(x, 6), or smooth(x) to learn its size."
    ),
    **dict.fromkeys(
        ("as.factor", "ordered", "relevel"), "Write C(x). A declared order sets the baseline."
    ),
    **dict.fromkeys(
        ("scale", "center", "standardize"),
        "No default depends on units or origins, so write the column itself.",
    ),
    **dict.fromkeys(("ifelse", "np.where"), "Write a comparison, as in I(x > 3)."),
    **dict.fromkeys(("pmax", "np.maximum"), "Write max(a, b)."),
    **dict.fromkeys(("pmin", "np.minimum"), "Write min(a, b)."),
    **dict.fromkeys(("pow", "np.power"), "Write x^2."),
    "ln": "Write log(x), which is the natural log.",
    "Q": "Put the name in `backticks`.",
    "Error": "Write (1 | block), or (1 | block/plot).",
    "cbind": "Fit one response at a time, or many with fit_many.",
    "lag": 'Make the lagged values a column; or for correlated errors, use noise="ar1".',
    "SSlogis": "Write logistic(x).",
    "SSfpl": "Write logistic(x).",
    "SSmicmen": "Write 0 + saturation(x).",
    "SSasymp": "Write decay(x).",
}
OPTIONS_ELSEWHERE = {
    **dict.fromkeys(("cluster", "clusters", "cov_kwds"), 'Write noise="robust(cluster=firm)".'),
    **dict.fromkeys(("cov_type", "vcov", "robust", "se"), 'Write noise="robust".'),
    **dict.fromkeys(("family", "link"), _NO_GLM),
    **dict.fromkeys(("groups", "random", "re_formula"), "Add (1 | group) to the formula."),
    **dict.fromkeys(("start", "p0", "init"), _NO_STARTS),
    **dict.fromkeys(("chains", "iter", "draws", "tune"), "There is no sampler to tune."),
    **dict.fromkeys(
        ("REML", "reml", "method"), "Scales are integrated out, so there is no method to choose."
    ),
    **dict.fromkeys(
        ("missing", "na_action"),
        'Rows with missing values are left out. C(x, missing="level") keeps them.',
    ),
    **dict.fromkeys(
        ("yerr", "sd", "absolute_sigma"),
        "Give known error bars as sigma=, and relative ones as weights=.",
    ),
    "subset": 'Write where="x > 0".',
    "offset": "Add offset(v) to the formula.",
    "correlation": 'Write noise="ar1".',
    "sample_weight": "Give precisions as weights=, and frequencies as counts=.",
    "freq_weights": "Write counts=.",
    "priors": "Write prior=.",
    "by": "For a fit to each group, use fit_many.",
}
RESULTS_ELSEWHERE = {
    "summary": "Print the fit itself.",
    **dict.fromkeys(("params", "coef", "coef_", "bse", "conf_int", "confint"), "See coefficients."),
    **dict.fromkeys(
        ("pvalues", "tvalues"), 'There are no p-values. See probability("x > 0") and inclusion.'
    ),
    **dict.fromkeys(("aic", "bic", "anova"), "Pass a list of formulas, and see models or loo()."),
    **dict.fromkeys(("rsquared", "score"), "See goodness."),
    **dict.fromkeys(
        ("fittedvalues", "fitted", "resid", "residuals"), "See curve(data) and loo().rows."
    ),
    "emmeans": "See means().",
    "get_prediction": "See predict() and curve().",
}
