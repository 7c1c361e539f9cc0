"""What programs use."""

from veilface.gallery.facade import Gallery, throwaway

__all__ = ["Gallery", "throwaway"]
