"""Generated radar scenes, and the products that satellites deliver them as."""

import warnings

import cv2
import numpy as np
import rasterio
from helpers import corners_of
from rasterio.rpc import RPC


def radar(size_wh, *centres, seed=0):
    """8-bit speckled sea with a hull of 48 × 13 px at each centre, which ships-sar finds."""
    sea = 4 + np.random.default_rng(seed).rayleigh(14, size_wh[::-1])
    hulls = corners_of(*((x, y, 48, 13, 30) for x, y in centres))
    cv2.fillPoly(sea, list((hulls - 0.5).round().astype(np.int32)), 255)
    return cv2.GaussianBlur(sea, (3, 3), 0).round().astype(np.uint8)


def write_raster(path, values, driver="GTiff", **profile):
    """``values`` is (H, W) or (H, W, bands). It is on no map unless the profile says so."""
    path.parent.mkdir(parents=True, exist_ok=True)
    values = np.atleast_3d(values)
    height, width, count = values.shape
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        with rasterio.open(
            path, "w", driver, width, height, count, dtype=values.dtype, **profile
        ) as file:
            file.write(values.transpose(2, 0, 1))
    return path


def rpcs_at(longitude, latitude):
    """Pixel (100, 50) has its centre here at 300 m; 100 px are 0.01°, and 100 m up is 5 px east."""

    def terms(**given):
        order = dict(one=0, longitude=1, latitude=2, height=3)
        return [next((given[key] for key in given if order[key] == n), 0.0) for n in range(20)]

    return RPC(
        height_off=300, height_scale=100, lat_off=latitude, lat_scale=0.01,
        long_off=longitude, long_scale=0.01, line_off=50, line_scale=100,
        samp_off=100, samp_scale=100,
        line_num_coeff=terms(latitude=-1.0), line_den_coeff=terms(one=1.0),
        samp_num_coeff=terms(longitude=1.0, height=0.05), samp_den_coeff=terms(one=1.0),
    )  # fmt: skip


def write_video(path, frames, codec="mp4v", rate=5):
    """``frames`` are grey (H, W) or RGB."""
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = cv2.VideoWriter(
        str(path), cv2.VideoWriter.fourcc(*codec), rate, frames[0].shape[1::-1]
    )
    for frame in frames:
        writer.write(
            cv2.cvtColor(frame, cv2.COLOR_RGB2BGR if frame.ndim == 3 else cv2.COLOR_GRAY2BGR)
        )
    writer.release()
    return path
