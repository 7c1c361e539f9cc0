"""The authority and three nodes in one process, over one folder."""
