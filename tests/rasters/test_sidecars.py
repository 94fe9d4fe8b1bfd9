from helpers import write_files

from o2dnet_mmrotate.rasters.sidecars import sidecars_of


def test_sidecars_are_found_in_either_case_and_labels_are_not_among_them(tmp_path):
    own = ["a.1.TFW", "a.1.prj", "a.1_RPC.TXT", "a.1.tif.aux.xml", "a.1.tif.ovr", "a.1.tif.msk"]
    others = ["a.1.tif", "a.1.txt", "a.1.xml", "a.1.jgw", "a.tfw", "a.1.png.aux.xml"]
    write_files(tmp_path, dict.fromkeys(own + others, ""))
    assert sorted(path.name for path in sidecars_of(tmp_path / "a.1.tif")) == sorted(own)
