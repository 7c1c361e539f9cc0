"""How protocols describe their messages, and the transports that carry them."""
