"""The part that sees faces, and turns them into what the gallery's vault may be given."""
