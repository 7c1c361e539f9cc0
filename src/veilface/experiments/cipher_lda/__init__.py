"""The image-cipher paper's measures and experiments, and attacks on its cipher."""
