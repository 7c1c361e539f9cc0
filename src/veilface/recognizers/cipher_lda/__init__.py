"""The Game-of-Life image cipher, and recognition of its output by LDA (docs/cipher-lda.md)."""
