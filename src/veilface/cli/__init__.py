"""The command line: parsing and printing only. Each command imports what it needs."""
