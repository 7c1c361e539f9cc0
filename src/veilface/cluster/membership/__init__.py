"""Who belongs to a cluster: cards, the signed file, and each party's own folder."""
