"""Sufficient statistics become posteriors. Everything here works on arrays.

Given the hyperparameters θ, a model is linear and Gaussian. `engine.py` picks a back end for that
conditional posterior and a rule for θ, `weighing.py` compares the candidates, and `posterior/`
answers questions about the mixture.
"""
