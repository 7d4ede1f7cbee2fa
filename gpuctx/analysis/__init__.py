"""The analysis that joins classes, evidence and components."""
