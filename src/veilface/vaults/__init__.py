"""How templates are kept and matched."""
