"""From a face to a template."""
