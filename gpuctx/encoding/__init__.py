"""Columns of values as codes, and rows of codes as bit-packed keys."""
