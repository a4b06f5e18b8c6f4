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
    pooling: Path  # need not exist
    tokenizer: Path

    def by_name(self) -> dict[str, Path]:
        """Gives those that exist, by their path within the model's folder."""
        return {path.relative_to(self.tokenizer.parent).as_posix(): path for path in self if path.is_file()}


def is_off(name: str) -> bool:
    return name.strip().lower() in ("", "none")


def find_model(name: str, models_folder: Folder) -> ModelFiles | None:
    """Gives None also if this installation cannot run a model."""
    if is_off(name) or not find_spec("onnxruntime"):
        return None
    return _files_in(_folder(name, models_folder))


def load_model(model: ModelFiles, *, optimize: bool = True) -> tuple[Any, Any]:
    """Gives onnxruntime's session and the tokenizer. They raise no narrower class than Exception."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from tokenizers import Tokenizer, set_max_threads

    set_max_threads(1)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # no pool, so nothing spins between calls
    options.enable_mem_pattern = options.enable_mem_reuse = False  # either keeps buffers longer than needed
    options.log_severity_level = 4
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(str(model.weights), options, providers=["CPUExecutionProvider"])
    return session, Tokenizer.from_file(model.tokenizer).compile()


def condition(name: str, models_folder: Folder) -> Literal["ready", "off", "unsupported", "missing", "damaged"]:
    """It reads all of the model, so it takes a tenth of a second."""
    if is_off(name):
        return "off"
    model = find_model(name, models_folder)
    if not model:
        return "missing" if find_spec("onnxruntime") else "unsupported"
    checksums = model.tokenizer.with_name(_CHECKSUMS)  # which the user's own model lacks
    is_whole = checksums.read_bytes() == _checksums(model) if checksums.is_file() else _is_whole(model)
    return "ready" if is_whole else "damaged"


def fetch_model(name: str, models_folder: Folder, progress: bool = False) -> None:
    """Copies a model from Hugging Face, by way of its cache, if it is missing or damaged."""
    if condition(name, models_folder) not in ("missing", "damaged"):
        return
    if not _HUB_NAME.fullmatch(name):
        raise BadInput(
            f"{name} is neither a model on Hugging Face (OWNER/NAME) nor a folder with a whole {_TOKENIZER} and "
            "model.onnx (give its full path); correct the embedding_model setting"
        )
    os.environ["HF_HUB_DISABLE_XET"] = "1"  # that downloader knows nothing of our proxies and certificates
    source = _from_cache(name)
    if not (source and _is_whole(source)):
        source = _download(name, progress, afresh=bool(source))
        if not _is_whole(source):
            raise Unavailable(f"the model {name} was downloaded but does not load; run `atlaso setup` again")
    target = _folder(name, models_folder)
    try:
        # The tokenizer goes first and lands last, so that a running brain never loads half a model.
        for file in (_TOKENIZER, _CHECKSUMS, _POOLING, *_WEIGHTS):
            files.remove(str(target / file))
        for file, path in source.by_name().items():
            files.write(str(target / file), path.read_bytes())
        files.write(str(target / _CHECKSUMS), _checksums(source))
    except OSError as error:
        raise StorageError(f"{target} cannot be written ({error.strerror}); check free space and permissions") from None


def _folder(name: str, models_folder: Folder) -> Path:
    if _HUB_NAME.fullmatch(name):
        return Path(models_folder, name.replace("/", "--"))
    return Path(os.path.expanduser(name))


def _files_in(folder: Path) -> ModelFiles | None:
    weights = [folder / file for file in _WEIGHTS if os.path.isfile(folder / file)]
    if not (weights and os.path.isfile(folder / _TOKENIZER)):
        return None
    return ModelFiles(weights[0], folder / _POOLING, folder / _TOKENIZER)


def _checksums(model: ModelFiles) -> bytes:
    return "".join(f"{_sha256(path)}  {file}\n" for file, path in model.by_name().items()).encode()


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_whole(model: ModelFiles) -> bool:
    stored_as = model.weights.resolve().name  # Hugging Face's cache names a large file by its hash
    if re.fullmatch("[0-9a-f]{64}", stored_as) and _sha256(model.weights) != stored_as:
        return False
    try:
        load_model(model, optimize=False)
    except Exception:
        return False
    return True


def _from_cache(name: str) -> ModelFiles | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        tokenizer = try_to_load_from_cache(name, _TOKENIZER)
    except ValueError:
        return None  # a name that the hub does not allow; downloading says so
    return _files_in(Path(tokenizer).parent) if isinstance(tokenizer, str) else None


def _download(name: str, progress: bool, afresh: bool) -> ModelFiles:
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
        offered = list_repo_files(name)
        weights = [file for file in _WEIGHTS if file in offered]
        for file in (*weights[:1], _POOLING, _TOKENIZER):
            if file in offered:
                hf_hub_download(name, file, force_download=afresh)
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise BadInput(f"Hugging Face has no public model {name}; correct the embedding_model setting") from None
    except Exception as error:  # the hub passes on the errors of whichever HTTP library its release uses
        cause = str(error).strip().partition("\n")[0][:120] or type(error).__name__
        raise Unavailable(
            f"the model {name} could not be downloaded ({cause}); recall works by keyword until you run "
            "`atlaso setup` again with a connection to Hugging Face"
        ) from error
    model = _from_cache(name)
    if not model:
        raise BadInput(f"{name} has no ONNX weights with a {_TOKENIZER}; set embedding_model to an ONNX export")
    return model
