"""The authority as a process of its own."""
