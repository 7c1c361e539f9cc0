"""The edge paper: its CNN, the attacks on its cipher, and its experiments."""
