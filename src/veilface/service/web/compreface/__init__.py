"""The part of CompreFace's API that Double Take, Viseron and its own SDK use."""
