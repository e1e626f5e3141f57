"""What the user can mend raises InputError and names the place; the rest earns a note."""

import numpy as np
import pytest

import bayeslin as bl
from support import LINE, assert_close, assert_same_fit, kinds, readings, take

TABLE = {"dose": LINE["x"], "y": LINE["y"]}


def spoil(values, bad):
    return np.where(np.arange(6) == 3, bad, values)


def ask(formula="y ~ dose", data=TABLE, **options):
    """Posteriors are computed on first use, so an error may wait for the first question."""
    return bl.fit(formula, data, **options).coefficients


def test_errors_share_one_base():
    assert issubclass(bl.InputError, ValueError)
    assert issubclass(bl.TooFewRowsError, bl.InputError)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"formula": "y ~ doze"}, "doze"),
        ({"formula": "yield ~ dose"}, "yield"),
        ({"formula": "y ~ dose +"}, r"dose \+"),
        ({"formula": "dose"}, "~"),
        ({"formula": "y ~ polly(dose, 2)"}, "polly"),
        ({"formula": "y ~ poly(dose)"}, "poly"),
        ({"formula": "y ~ poly(dose, 3:1)"}, "3:1"),
        ({"formula": "y ~ poly(dose, 1.5)"}, r"1\.5"),
        ({"formula": []}, "formula"),
        ({"formula": ["y ~ dose", "dose ~ y"]}, "response"),
        ({"data": TABLE | {"dose": np.arange(5.0)}}, "dose"),
        ({"data": TABLE | {"dose": spoil(TABLE["dose"], np.inf)}}, "dose"),
        ({"data": TABLE | {"y": spoil(TABLE["y"], -np.inf)}}, "(?i)inf"),
        ({"data": TABLE | {"y": list("abcdef")}}, r"\by\b"),
        ({"data": "no-such-file.csv"}, "no-such-file"),
        ({"data": 42}, "int"),
        ({"sigma": 0}, "sigma"),
        ({"sigma": -0.3}, "sigma"),
        ({"sigma": np.inf}, "sigma"),
        ({"sigma": spoil(0.3, 0)}, "sigma"),
        ({"sigma": [0.3, 0.3]}, "sigma"),
        ({"sigma": "uncertainty"}, "uncertainty"),
        ({"sigma": 0.3, "weights": np.ones(6)}, "(?s)sigma.*weights|weights.*sigma"),
        ({"weights": spoil(1, np.inf)}, "weight"),
        ({"counts": np.ones(7)}, "counts"),
        ({"formula": "y ~ poly(dose, 0:2)", "prior": bl.Flat()}, "(?i)flat"),
    ],
    ids=lambda value: value if isinstance(value, str) else "-".join(value),
)
def test_bad_arguments_are_named(arguments, named):
    with pytest.raises(bl.InputError, match=named):
        ask(**arguments)


@pytest.mark.parametrize(
    ("prior", "options", "named"),
    [
        (bl.Normal, {"sd": -1}, "sd"),
        (bl.Normal, {"sd": [1, 2, 3]}, "sd"),
        (bl.Normal, {"sd": {"doze": 1}}, "doze"),
        (bl.Normal, {"sd": 1, "cov": np.eye(2)}, "cov"),
        (bl.Normal, {"cov": [[1, 2], [2, 1]]}, "cov"),
        (bl.Normal, {"cov": np.eye(3)}, "cov"),
        (bl.Zellner, {"g": 0}, r"\bg\b"),
        (bl.ZellnerSiow, {"scale": -1}, "scale"),
        (bl.HyperG, {"a": 2}, r"\ba\b"),
    ],
)
def test_bad_priors_are_named(prior, options, named):
    with pytest.raises(bl.InputError, match=named):
        ask(prior=prior(**options))


def test_a_flat_coefficient_must_be_in_every_candidate():
    with pytest.raises(bl.InputError, match="dose"):
        ask("y ~ poly(dose, 0:1)", prior=bl.Normal(sd={"Intercept": 3}))


def test_a_formula_is_never_run_as_python(tmp_path):
    marker = tmp_path / "marker"
    with pytest.raises(bl.InputError):
        ask(f"y ~ open({str(marker)!r}, 'w')")
    assert not marker.exists()


@pytest.mark.parametrize("options", [{}, {"sigma": 0.3}, {"prior": bl.Normal(sd=3)}])
def test_an_improper_prior_has_no_evidence(options):
    fit = bl.fit("y ~ dose", TABLE, **options)
    with pytest.raises(bl.InputError, match="list"):
        _ = fit.log_evidence


def test_bad_questions_are_refused():
    fit = bl.fit("y ~ poly(dose, 0:2)", TABLE)
    with pytest.raises(bl.InputError, match="dose"):
        fit.predict({"x": [1.0]})
    with pytest.raises(bl.InputError, match="level"):
        fit.predict(TABLE).interval(95)
    with pytest.raises(bl.InputError, match=r"1\.5"):
        fit.predict(TABLE).quantile(1.5)
    with pytest.raises(bl.InputError, match="best"):
        fit.logpdf(np.zeros(3))


def test_a_new_reading_needs_an_error_bar_if_the_old_ones_had_their_own():
    fit = bl.fit("y ~ x", readings(), sigma="error")
    with pytest.raises(bl.InputError, match="sigma"):
        fit.predict({"x": [1.0]})


def test_a_refused_update_leaves_the_fit_unharmed():
    fit = bl.fit("y ~ dose", TABLE)
    with pytest.raises(bl.InputError, match="dose"):
        fit.update({"dose": [np.inf], "y": [1.0]})
    assert_same_fit(fit, bl.fit("y ~ dose", TABLE))


def test_a_lone_saturated_formula_points_to_sigma():
    with pytest.raises(bl.TooFewRowsError, match="sigma="):
        ask("y ~ poly(dose, 5)")


def test_a_saturated_candidate_is_left_out_with_a_note():
    fit = bl.fit("y ~ poly(dose, 0:5)", TABLE)
    expected = bl.fit("y ~ poly(dose, 0:4)", TABLE)
    assert "left-out" in kinds(fit)
    assert_close(fit.curve(TABLE).mean, expected.curve(TABLE).mean)


def test_questions_raise_until_there_are_enough_rows():
    fit = bl.fit("y ~ dose", prior=bl.Normal(sd=3))
    with pytest.raises(bl.TooFewRowsError):
        fit.predict(TABLE).interval()
    fit = fit.update(take(TABLE, slice(1))).update(take(TABLE, slice(1, None)))
    assert_same_fit(fit, bl.fit("y ~ dose", TABLE, prior=bl.Normal(sd=3)))


def test_candidates_of_equal_span_count_once():
    table = readings()
    table["doubled"] = 2 * table["x"]
    fit, expected = (
        bl.fit(["y ~ z", "y ~ x", "y ~ doubled"], table),
        bl.fit(["y ~ z", "y ~ x"], table),
    )
    assert "duplicate" in kinds(fit)
    assert_close(fit.curve(table).mean, expected.curve(table).mean)


def test_a_redundant_column_is_named_and_changes_nothing():
    table = TABLE | {"doubled": 2 * TABLE["dose"]}
    fit = bl.fit("y ~ dose + doubled", table)
    (note,) = (note for note in fit.notes if note.kind == "redundant")
    assert "doubled" in note.text
    assert list(fit.models["size"]) == [2]
    assert_close(fit.predict(table).to_frame(), bl.fit("y ~ dose", table).predict(table).to_frame())
