"""Subjective Bayesian inference, as in PROSPECTOR: networks of rules with LS and LN."""
