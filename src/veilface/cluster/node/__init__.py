"""A node as a process of its own."""
