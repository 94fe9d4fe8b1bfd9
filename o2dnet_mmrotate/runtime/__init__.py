"""A model's settings as plain data."""
