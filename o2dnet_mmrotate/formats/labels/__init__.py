"""Label formats, one module each: how it is recognised, read and written."""
