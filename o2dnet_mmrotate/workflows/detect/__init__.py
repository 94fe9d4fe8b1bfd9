"""From images, mosaics and videos to files of results."""
