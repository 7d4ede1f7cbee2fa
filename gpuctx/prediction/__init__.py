"""Deciding new cases by a sum of named log-ratios."""
