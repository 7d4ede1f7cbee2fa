"""The partition, and the counts that it is made of."""
