"""What a model is made of: terms, noise models and priors."""
