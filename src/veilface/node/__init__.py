"""One share holder."""
