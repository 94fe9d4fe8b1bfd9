"""Rows, documents and zips, with errors that name the place."""
