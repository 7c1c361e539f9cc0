"""A cluster as its edges and its operator use it."""
