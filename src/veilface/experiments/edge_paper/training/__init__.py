"""Training an embedder. Nothing outside this package imports PyTorch."""
