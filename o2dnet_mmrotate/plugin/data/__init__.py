"""The data set and pipeline steps."""
