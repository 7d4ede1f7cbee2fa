"""Covariance, correlation and principal components."""
