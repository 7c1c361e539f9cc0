"""Speed beside the peers. `make bench` runs these; docs/speed.md has the method and figures."""
