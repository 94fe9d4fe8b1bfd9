"""Which label files a command means: by DATA, by a YAML there, and by ``--labels``."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ...core.errors import InputError
from ..account import Account, Reason
from ..labels import yolo
from .folders import LABEL_WORDS, SCENE_LABELS, UNFINISHED, Folders, stem_key
from .inventory import Inventory, detect_folder, take_inventory
from .recognition import Recognised, recognise
from .rivals import RESULTS
from .yolo_yaml import SUFFIXES, Description, find_yaml, label_folders, read_description

NOT_CHOSEN = Reason("files", "label files that were not asked for, or are empty", expected=True)
OWN_RESULTS = Reason("files", "results of detect, read as labels", left_out=False)
NO_PATH = Reason("files", "paths of a YAML that hold no image")
UNUSED_YAML = Reason("files", "YAMLs whose paths lead to none of these labels, not followed")


@dataclass
class Selection:
    """The files of a data set, and the sets of labels to choose among."""

    folders: Folders
    inventory: Inventory
    account: Account
    description: Description | None = None
    found: Recognised = field(default_factory=Recognised)


def select(path: Path, choice: str | None) -> Selection:
    """Walk the data set at ``path``, and recognise the label files that are asked for."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.is_file() and path.suffix.lower() not in SUFFIXES:
        return _one_file(path.absolute())
    if any((folder / UNFINISHED).exists() for folder in (path, path.absolute().parent)):
        raise InputError(f"{path}: these tiles are unfinished; run the same o2dnet prepare again")
    yaml = path if path.is_file() else find_yaml(path)
    description = read_description(yaml) if yaml else None
    selection = _described(description, path, choice) if description else None
    if path.is_dir() and not (selection and any(not item.weak for item in selection.found.sources)):
        whole = _inventoried(Folders(path))
        _recognise(whole, whole.inventory.candidates, choice)
        # YOLO's labels are the ones that a YAML with paths is for, so they never do without it.
        bound = bool(description and description.has_paths and not choice)
        sources = [
            item for item in whole.found.sources if not (bound and item.format is yolo.FORMAT)
        ]
        if not yaml or any(not source.weak for source in sources):
            selection = whole
            whole.account.add(UNUSED_YAML, filter(None, [yaml]))
    if selection is None:
        raise InputError(f"{yaml}: none of its train, val and test paths holds an image")
    if choice and not selection.found.sources and not selection.found.failures:
        raise InputError(f"{path}: no set of labels has {choice!r} in its path, or that format")
    return selection


def _inventoried(folders: Folders, description: Description | None = None) -> Selection:
    account = Account()
    return Selection(folders, take_inventory(folders, account), account, description)


def _one_file(path: Path) -> Selection:
    """Its images are under its own folder, or beside that where it is a folder for labels."""
    above = path.parent.name.lower() in LABEL_WORDS
    selection = _inventoried(Folders(path.parent.parent if above else path.parent))
    selection.found = found = recognise([path], selection.folders)
    for error in found.failures.values():
        raise error
    if not any(source.format.open for source in found.sources):
        raise InputError(
            f"{path}: give a data set's folder, a YOLO YAML, or a file that labels many images"
        )
    others = [*selection.inventory.candidates, *selection.inventory.results]
    selection.account.add(NOT_CHOSEN, [file for file in others if file != path])
    return selection


def _described(description: Description, given: Path, choice: str | None) -> Selection | None:
    """The data set that a YAML describes. None if its paths hold no image."""
    yaml, scope = description.path, description.scope()
    folders = Folders(yaml.parent, scope | ({given} if given.is_dir() else set()))
    selection = _inventoried(folders, description)
    inventory, account = selection.inventory, selection.account
    named = [folder for _, folder in description.folders]
    with_images = {image.parent for image in folders.images}
    homes = {home for home in with_images if any(map(home.is_relative_to, named))}
    homes |= {image.parent for _, image in description.images}
    if not homes:
        return None
    empty = [folder for folder in named if not any(home.is_relative_to(folder) for home in homes)]
    account.add(NO_PATH, [*description.missing, *empty])
    account.used.update([yaml, *description.lists])

    places = {place for home in homes for place in label_folders(home)}
    twins = [twin for folder in named for twin in label_folders(folder)[1:]]
    places |= {folder for folder in folders.files if any(map(folder.is_relative_to, twins))}
    files = [path for path in inventory.candidates if path not in account.used]
    outside = [path for path in files if path.parent not in places]
    if description.missing and (stray := _labelled_beyond(outside, with_images - homes, folders)):
        raise InputError(f"{description.missing[0]} does not exist, while no split has {stray}")
    text = f"labels outside the paths of {yaml.name}, not read unless --labels chooses them"
    account.add(NOT_CHOSEN if choice else Reason("files", text), outside)
    inside = [path for path in files if path.parent in places]
    _recognise(selection, inside, choice)
    for source in selection.found.sources if description.keypoint_columns else ():
        for listing in source.listings if source.format is yolo.FORMAT else ():
            listing.read = partial(yolo.read_yolo, listing.file, description.keypoint_columns)
    return selection


def _labelled_beyond(files: list[Path], homes: set[Path], folders: Folders) -> Path | None:
    """A folder of labelled images among ``homes``, which a mistyped path may have meant."""
    places = {place: home for home in homes for place in label_folders(home)}
    matches = (
        path for path in files if path.parent in places and stem_key(path) in folders.by_stem
    )
    return next((places[path.parent] for path in matches), None)


def _recognise(selection: Selection, files: Sequence[Path], choice: str | None) -> None:
    """Recognise those of ``files`` that are asked for, and the results of detect that are."""
    folders, inventory, account = selection.folders, selection.inventory, selection.account

    def in_folder(folder: Path) -> bool:
        return str(choice) in ("/".join(folders.parts(folder)) or ".") + "/"

    def in_path(path: Path) -> bool:
        return in_folder(path.parent) or str(choice) in "/".join(folders.parts(path))

    def sources_of(paths: Sequence[Path]) -> Recognised:
        return recognise(paths, folders, yolo.FORMAT if selection.description else None)

    found, results = Recognised(), Recognised()
    if choice:  # a file for one image goes by its folder, and any other by its own name too
        found = sources_of([*filter(in_path, files)])
        found.sources = [item for item in found.sources if item.format.open or in_folder(item.path)]
        named = [
            path for path in inventory.results if in_folder(path.parent) or path.name == choice
        ]
        results = sources_of(named)
    if not (found.sources or found.failures or results.sources or results.failures):
        found = sources_of(
            [path for path in files if SCENE_LABELS not in folders.parts(path.parent)]
        )
        at_top = [
            path for path in inventory.results if detect_folder(path, folders) == folders.root
        ]
        results = sources_of(at_top)
        for part in (found, results) if choice else ():
            part.sources = [
                item for item in part.sources if item.format.name == str(choice).lower()
            ]
    for source in results.sources:
        source.from_detect = True
        source.account.add(OWN_RESULTS, source.files)
    found.sources += results.sources
    found.failures.update(results.failures)
    seen = {
        *found.failures,
        *found.unknown,
        *(path for item in found.sources for path in item.files),
    }
    account.add(NOT_CHOSEN, [path for path in files if path not in seen])
    account.add(RESULTS, [path for path in inventory.results if path not in seen])
    selection.found = found
