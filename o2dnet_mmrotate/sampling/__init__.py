"""From labelled images to what the network is shown: validation, levels, crops and mosaics."""
