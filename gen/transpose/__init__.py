"""Derives the transpose of a linear kernel."""

from .reverse import transpose

__all__ = ["transpose"]
