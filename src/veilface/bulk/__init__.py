"""Many people at once: reading folders and CSV files, on all cores."""
