"""`veilface serve`: REST, web pages and CompreFace's API over one gallery."""
