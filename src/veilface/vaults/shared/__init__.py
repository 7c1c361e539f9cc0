"""Matching on secret shares. Section numbers refer to docs/protocol.md."""
