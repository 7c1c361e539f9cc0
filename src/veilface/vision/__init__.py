"""From a photo to one aligned, usable face."""
