"""The moments, and the products that they are made of."""
