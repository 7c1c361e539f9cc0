"""Databases, sealing, and files that survive a crash."""
