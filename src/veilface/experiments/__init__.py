"""The papers' experiments, and attacks on their methods."""
