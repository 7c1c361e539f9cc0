"""The edge at a door: a camera, and the visits that it sees."""
