"""Check the training stack, and complete it without changing what is there."""
