"""The autoregressive paper's retrieval, and the reproduction of its experiments."""
