"""The result table, values as text, and writing files."""
