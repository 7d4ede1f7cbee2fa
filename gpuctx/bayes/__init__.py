"""Likelihood ratios and what follows from them."""
