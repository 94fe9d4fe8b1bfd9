"""Write a data set enlarged, to try training on long, large objects.

./run python benchmarks/enlarged.py DATA OUT FACTOR
"""

import sys
from pathlib import Path

from o2dnet_mmrotate.core.middle_lines import MiddleLines
from o2dnet_mmrotate.core.objects import Labels
from o2dnet_mmrotate.formats.labels.dota import write_dota
from o2dnet_mmrotate.formats.reading import read_labelled_set
from o2dnet_mmrotate.rasters.images import rescaled, write_image
from o2dnet_mmrotate.rasters.raster import read_image

MIN_LENGTH = 80  # pixels; only images with an object this long are kept

if __name__ == "__main__":
    data, out, factor = read_labelled_set(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3])
    for split, samples in data.splits.items():
        for sample in samples:
            labels = sample.labels
            if MiddleLines.from_corners(labels.corners).lengths.max(initial=0) >= MIN_LENGTH:
                pixels = rescaled(read_image(sample.image), factor)
                write_image(out / split / "images" / f"{sample.name}.jpg", pixels)
                larger = Labels(labels.corners * factor, labels.labels, labels.difficulty)
                write_dota(out / split / "labelTxt" / f"{sample.name}.txt", larger, data.classes)
