"""Conditions on attributes, and the objects that meet them."""
