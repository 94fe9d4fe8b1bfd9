"""Rows, JSON, YAML, XML and zips, with errors that name the place."""
