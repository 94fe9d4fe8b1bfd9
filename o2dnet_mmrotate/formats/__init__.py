"""Label and result files, in and out: one module a format."""
