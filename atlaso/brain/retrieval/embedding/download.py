"""Where an embedding model's files are, and the one function that downloads them."""

import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from atlaso.errors import BadInput, StorageError, Unavailable

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_POOLING = "1_Pooling/config.json"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)

Folder = str | os.PathLike[str]


class ModelFiles(NamedTuple):
    weights: Path
    tokenizer: Path
    pooling: Path  # need not exist


def is_off(name: str) -> bool:
    return name.strip().lower() in ("", "none")


def find_model(name: str, models_folder: Folder) -> ModelFiles | None:
    folder = _folder(name, models_folder)
    weights = next((folder / file for file in _WEIGHTS if os.path.isfile(folder / file)), None)
    if is_off(name) or not weights or not os.path.isfile(folder / _TOKENIZER):
        return None
    return ModelFiles(weights, folder / _TOKENIZER, folder / _POOLING)


def has_model(name: str, models_folder: Folder) -> bool:
    return find_model(name, models_folder) is not None


def fetch_model(name: str, models_folder: Folder, progress: bool = False) -> None:
    """Copy a model from Hugging Face, by way of its cache. Does nothing if it is here already, or is `none`."""
    if is_off(name) or has_model(name, models_folder):
        return
    if not _HUB_NAME.fullmatch(name):
        raise BadInput(
            f"{name} is neither a model on Hugging Face (OWNER/NAME) nor a folder with {_TOKENIZER} and model.onnx "
            "(give its full path); correct the embedding_model setting"
        )
    files = _from_cache(name) or _download(name, progress)
    target = _folder(name, models_folder)
    try:
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".fetch-") as staging:
            # The tokenizer lands last, and each file whole, so that a running brain never loads half a model.
            for file in sorted(files, key=_TOKENIZER.__eq__):
                copy = Path(shutil.copyfile(files[file], Path(staging, "copy")))
                copy.chmod(0o600)
                target.mkdir(mode=0o700, exist_ok=True)
                (target / file).parent.mkdir(mode=0o700, exist_ok=True)
                copy.replace(target / file)
    except OSError as error:
        raise StorageError(f"{target} cannot be written ({error.strerror}); check free space and permissions") from None


def _folder(name: str, models_folder: Folder) -> Path:
    if _HUB_NAME.fullmatch(name):
        return Path(models_folder, name.replace("/", "--"))
    return Path(os.path.expanduser(name))


def _from_cache(name: str) -> dict[str, str] | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        cached = {file: try_to_load_from_cache(name, file) for file in (*_WEIGHTS, _TOKENIZER, _POOLING)}
    except ValueError:
        return None  # a name that the hub does not allow; downloading says so
    paths = {file: path for file, path in cached.items() if isinstance(path, str)}
    return {file: paths[file] for file in _wanted(list(paths))} or None


def _download(name: str, progress: bool) -> dict[str, str]:
    from huggingface_hub import errors, hf_hub_download, list_repo_files, utils

    (utils.enable_progress_bars if progress else utils.disable_progress_bars)()  # type: ignore[attr-defined]
    try:
        paths = {file: hf_hub_download(name, file) for file in _wanted(list_repo_files(name))}
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise BadInput(f"Hugging Face has no public model {name}; correct the embedding_model setting") from None
    except Exception as error:  # the hub passes on the errors of whichever HTTP library its release uses
        cause = str(error).strip().partition("\n")[0][:120] or type(error).__name__
        raise Unavailable(
            f"the model {name} could not be downloaded ({cause}); recall works by keyword until you run "
            "`atlaso setup` again with a connection to Hugging Face"
        ) from error
    if not paths:
        raise BadInput(f"{name} has no ONNX weights with a {_TOKENIZER}; set embedding_model to an ONNX export")
    return paths


def _wanted(offered: list[str]) -> list[str]:
    weights = next((file for file in _WEIGHTS if file in offered), None)
    if not weights or _TOKENIZER not in offered:
        return []
    return [file for file in (weights, _POOLING, _TOKENIZER) if file in offered]
