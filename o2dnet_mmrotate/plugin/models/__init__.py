"""The network, its targets, losses and decoder."""
