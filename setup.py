from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).parent


class BuildWithConfigs(build_py):
    """Copy the top-level configs into the built package, where mim expects them."""

    def run(self) -> None:
        super().run()
        target = Path(self.build_lib, "o2dnet_mmrotate", ".mim")
        self.copy_tree("configs", str(target / "configs"))
        self.copy_file("model-index.yml", str(target))


setup(
    name="o2dnet-mmrotate",
    version="0.4.0",
    description="O²-DNet, oriented objects as pairs of middle lines, as an MMRotate plugin",
    long_description=(ROOT / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    packages=find_packages(include=["o2dnet_mmrotate*"]),
    package_data={"o2dnet_mmrotate": ["models/*", "py.typed"]},
    python_requires=">=3.11",  # the last on which upstream MMRotate 1.x has builds of its mmcv
    install_requires=[
        "affine",
        "array-api-compat>=1.11",
        "defusedxml",
        "filelock",
        "isal",
        "numpy>=1.25",
        # Later builds of this and of ml-dtypes demand NumPy 2, which would break an older torch.
        "opencv-python-headless<4.12; python_version < '3.13'",
        "opencv-python-headless; python_version >= '3.13'",
        "onnxruntime",
        "packaging",
        "pillow>=10.1",
        "platformdirs",
        "pycocotools>=2.0.7",
        "pyogrio>=0.8",
        "pyproj",
        "pyyaml",
        "rasterio>=1.4",
        "scipy",
        "shapely>=2.0",
        "tqdm",
    ],
    extras_require={"train": ["ml-dtypes<0.6; python_version < '3.13'", "onnx", "timm>=1.0.7"]},
    entry_points={"console_scripts": ["o2dnet = o2dnet_mmrotate.cli.main:main"]},
    cmdclass={"build_py": BuildWithConfigs},
)
