"""What the service keeps beside the gallery. It knows people by id, and seals any name."""
