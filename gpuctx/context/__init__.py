"""A table with its decision: columns, their levels, and rows packed into keys."""
