"""Where an embedding model's files are, whether they are whole, and the one function that downloads them."""

import hashlib
import os
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, NamedTuple

from atlaso.errors import BadInput, StorageError, Unavailable
from atlaso.system import files

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_POOLING = "1_Pooling/config.json"
_CHECKSUMS = "SHA256SUMS"  # as `sha256sum` writes them
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)

NO_RUNTIME = "onnxruntime is not installed, as it has no build for this Python and system"

Folder = str | os.PathLike[str]


class ModelFiles(NamedTuple):
    weights: Path
    tokenizer: Path
    pooling: Path  # need not exist


def is_off(name: str) -> bool:
    return name.strip().lower() in ("", "none")


def has_runtime() -> bool:
    return find_spec("onnxruntime") is not None


def find_model(name: str, models_folder: Folder) -> ModelFiles | None:
    """None also if this installation cannot run a model."""
    folder = _folder(name, models_folder)
    weights = next((folder / file for file in _WEIGHTS if os.path.isfile(folder / file)), None)
    if is_off(name) or not weights or not os.path.isfile(folder / _TOKENIZER) or not has_runtime():
        return None
    return ModelFiles(weights, folder / _TOKENIZER, folder / _POOLING)


def has_model(name: str, models_folder: Folder) -> bool:
    return find_model(name, models_folder) is not None


def condition(name: str, models_folder: Folder) -> Literal["ready", "off", "unsupported", "missing", "damaged"]:
    """Reads all of the model, so it takes a tenth of a second."""
    if is_off(name) or not has_runtime():
        return "off" if is_off(name) else "unsupported"
    if not (found := find_model(name, models_folder)):
        return "missing"
    folder = found.tokenizer.parent
    if not (folder / _CHECKSUMS).is_file():  # the user's own, or fetched by an earlier release
        return "ready" if _loads(found.weights, found.tokenizer) else "damaged"
    return "ready" if (folder / _CHECKSUMS).read_bytes() == _checksums(folder) else "damaged"


def fetch_model(name: str, models_folder: Folder, progress: bool = False) -> None:
    """Copy a model from Hugging Face, by way of its cache, if it is missing or damaged."""
    if condition(name, models_folder) not in ("missing", "damaged"):
        return
    if not _HUB_NAME.fullmatch(name):
        raise BadInput(
            f"{name} is neither a model on Hugging Face (OWNER/NAME) nor a folder with a whole {_TOKENIZER} and "
            "model.onnx (give its full path); correct the embedding_model setting"
        )
    os.environ["HF_HUB_DISABLE_XET"] = "1"  # that downloader knows nothing of our proxies and certificates
    cached = _from_cache(name)
    sources = cached if cached and _are_whole(cached) else _download(name, progress, afresh=bool(cached))
    if sources is not cached and not _are_whole(sources):
        raise Unavailable(f"the model {name} was downloaded but does not load; run `atlaso setup` again")
    target = _folder(name, models_folder)
    try:
        # The tokenizer lands last, so that a running brain never loads half a model.
        for file in (_TOKENIZER, _CHECKSUMS, *_WEIGHTS):
            files.remove(str(target / file))
        for file, source in sources.items():
            files.write(str(target / file), Path(source).read_bytes())
        files.write(str(target / _CHECKSUMS), _checksums(target))
    except OSError as error:
        raise StorageError(f"{target} cannot be written ({error.strerror}); check free space and permissions") from None


def _folder(name: str, models_folder: Folder) -> Path:
    if _HUB_NAME.fullmatch(name):
        return Path(models_folder, name.replace("/", "--"))
    return Path(os.path.expanduser(name))


def _checksums(folder: Path) -> bytes:
    present = _wanted([file for file in (*_WEIGHTS, _POOLING, _TOKENIZER) if (folder / file).is_file()])
    return "".join(f"{_sha256(folder / file)}  {file}\n" for file in present).encode()


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _are_whole(sources: dict[str, str]) -> bool:
    weights = Path(next(iter(sources.values()))).resolve()
    if re.fullmatch("[0-9a-f]{64}", weights.name) and _sha256(weights) != weights.name:  # the cache's name for it
        return False
    return _loads(weights, Path(sources[_TOKENIZER]))


def _loads(weights: Path, tokenizer: Path) -> bool:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
        Tokenizer.from_file(tokenizer)
    except Exception:  # they raise no narrower class
        return False
    return True


def _from_cache(name: str) -> dict[str, str] | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        cached = {file: try_to_load_from_cache(name, file) for file in (*_WEIGHTS, _TOKENIZER, _POOLING)}
    except ValueError:
        return None  # a name that the hub does not allow; downloading says so
    paths = {file: path for file, path in cached.items() if isinstance(path, str)}
    return {file: paths[file] for file in _wanted(list(paths))} or None


def _download(name: str, progress: bool, afresh: bool) -> dict[str, str]:
    from huggingface_hub import errors, hf_hub_download, is_offline_mode, list_repo_files, set_client_factory, utils

    from atlaso.system import network

    hub: Any = utils
    (hub.enable_progress_bars if progress else hub.disable_progress_bars)()
    set_client_factory(
        lambda: hub.httpx.Client(transport=network.Transport(hub.httpx), follow_redirects=True, timeout=60)
    )
    try:
        if is_offline_mode():
            raise Unavailable("HF_HUB_OFFLINE is set")
        paths = {file: hf_hub_download(name, file, force_download=afresh) for file in _wanted(list_repo_files(name))}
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
    """The weights first, and the tokenizer last."""
    weights = next((file for file in _WEIGHTS if file in offered), None)
    if not weights or _TOKENIZER not in offered:
        return []
    return [file for file in (weights, _POOLING, _TOKENIZER) if file in offered]
