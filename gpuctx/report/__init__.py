"""Results in words, as JSON and as files."""
