"""Reaching a pool as one of its members."""
