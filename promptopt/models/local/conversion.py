"""Converts a checkpoint to CTranslate2's int8 format, once, into the user's cache."""

import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

import ml_dtypes  # noqa: F401  (teaches numpy bfloat16, in which most weights are saved)
import numpy as np
from filelock import FileLock
from huggingface_hub import constants
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from tqdm import tqdm

from promptopt.errors import ProviderDown
from promptopt.models.local.architectures import llama_spec, t5_spec
from promptopt.models.local.checkpoint import Checkpoint

_FORMAT = "int8-2"
"""Change it when the same checkpoint would convert differently."""


def converted(checkpoint: Checkpoint) -> Path:
    """The folder of the converted model. It appears whole or not at all."""
    folder = Path(constants.HF_ASSETS_CACHE, "promptopt", _FORMAT, checkpoint.version, "model")
    try:
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(folder.with_name("lock")):
                if not folder.exists():
                    _convert(checkpoint, folder.with_name("draft")).rename(folder)
    except OSError as error:
        raise ProviderDown(
            f"local/{checkpoint.name} could not be converted: {error}. HF_HOME moves the cache."
        ) from error
    return folder


def _convert(checkpoint: Checkpoint, draft: Path) -> Path:
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        _write(checkpoint, draft)
    except KeyError as error:
        raise checkpoint.problem(f"{error} is missing from its files, or is not supported.") from error
    except (SafetensorError, ValueError) as error:
        raise checkpoint.problem(f"its weights are unreadable ({error}). Get the files again.") from error
    return draft


def _write(checkpoint: Checkpoint, folder: Path) -> None:
    with ExitStack() as stack:
        files = [stack.enter_context(safe_open(path, "numpy")) for path in checkpoint.weights]
        holder = {name: file for file in files for name in file.keys()}  # noqa: SIM118
        label = f"Converting {checkpoint.name}"
        bar = stack.enter_context(tqdm(desc=label, total=len(holder), file=sys.stderr, mininterval=1))

        def read(name: str) -> NDArray[np.float32]:
            bar.update(bar.n < bar.total)
            return holder[name].get_tensor(name).astype(np.float32, copy=False)

        build = t5_spec if checkpoint.is_t5 else llama_spec
        spec = build(checkpoint.config, read, checkpoint.vocabulary)
        bar.update(bar.total - bar.n)
    spec.validate()
    spec.optimize()
    spec.save(str(folder))
