"""Exported models of fixed shapes, for runtimes that cannot take the usual export."""
