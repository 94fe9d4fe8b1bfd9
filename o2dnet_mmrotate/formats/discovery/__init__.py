"""Finding the images, label files and splits of a data set."""
