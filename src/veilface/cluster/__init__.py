"""The roles as separate processes, under a file that the operator signs."""
