"""The edge paper's own scheme, as pure functions. docs/edge-paper.md has its equations."""
