"""Data that ships inside the wheel."""
