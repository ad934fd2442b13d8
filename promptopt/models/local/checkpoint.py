"""A model's files in Hugging Face's layout, from the hub or from a folder."""

import json
import sys
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import Any

from huggingface_hub import constants, errors, get_cached_repo_tree, hf_hub_download, snapshot_download
from tokenizers import Tokenizer

from promptopt.errors import InputError, ProviderDown
from promptopt.models.local.layout import DESCRIPTION, WEIGHTS, fingerprint, folder_of

_ARCHITECTURES = ("llama", "qwen2", "t5")


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path

    def problem(self, text: str) -> InputError:
        return InputError(f"local/{self.name}: {text}")

    def document(self, file: str) -> dict[str, Any]:
        """A JSON file of the model's, or nothing if it has no such file."""
        path = self.folder / file
        try:
            return dict(json.loads(path.read_bytes())) if path.exists() else {}
        except (ValueError, TypeError) as error:
            raise self.problem(f"{file} is not a JSON object ({error}). Get the file again.") from error

    @cached_property
    def config(self) -> dict[str, Any]:
        return self.document("config.json")

    @cached_property
    def tokenizer(self) -> Tokenizer:
        try:
            tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        except Exception as error:  # The library raises nothing narrower.
            raise self.problem(f"tokenizer.json is unreadable ({error}). Get the file again.") from error
        tokenizer.no_truncation()
        tokenizer.no_padding()
        return tokenizer

    @cached_property
    def vocabulary(self) -> list[str]:
        """Tokens by id. A model's matrices often have more rows than its tokenizer has tokens."""
        token = self.tokenizer.id_to_token
        return [token(index) or f"<unused {index}>" for index in range(self.config["vocab_size"])]

    @cached_property
    def end_ids(self) -> list[int]:
        """The tokens that end a reply."""
        ends = self.document("generation_config.json").get("eos_token_id", self.config.get("eos_token_id"))
        if ends is None:
            raise self.problem("config.json has no eos_token_id, so its replies would never end.")
        return ends if isinstance(ends, list) else [ends]

    @property
    def weights(self) -> list[Path]:
        return sorted(self.folder.glob(WEIGHTS))

    @property
    def is_t5(self) -> bool:
        return self.config["model_type"] == "t5"

    @cached_property
    def version(self) -> str:
        """Changes with the files. On the hub it is the commit, which is the same on every machine."""
        return fingerprint(self.folder) if folder_of(self.name) else self.folder.name[:12]

    def check_description(self) -> None:
        for file in ("config.json", "tokenizer.json"):
            if not (self.folder / file).exists():
                raise self.problem(f"it has no {file}. Use a model saved in Hugging Face's layout.")
        if (kind := self.config.get("model_type")) not in _ARCHITECTURES:
            raise self.problem(
                f"its architecture is {kind}, and only {', '.join(_ARCHITECTURES)} run in this process. "
                "Serve it with Ollama or vLLM, and set `model` and `api_base` to that server."
            )
        if "quantization_config" in self.config:
            raise self.problem("its weights are already quantised. Use the model's original release.")


def find_checkpoint(name: str) -> Checkpoint:
    """A folder's model, or the hub's. A model that has been downloaded needs no network."""
    checkpoint = Checkpoint(name, folder_of(name) or _from_hub(name))
    if not checkpoint.folder.is_dir():
        raise checkpoint.problem("there is no such folder.")
    checkpoint.check_description()
    if not checkpoint.weights:
        raise checkpoint.problem("it has no model.safetensors. Other formats of weights are not read.")
    return checkpoint


def _from_hub(name: str) -> Path:
    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        return _downloaded(name) or _download(name)
    except errors.GatedRepoError as error:
        raise InputError(f"local/{name}: accept its licence on Hugging Face, and set HF_TOKEN.") from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise InputError(
            f"local/{name}: Hugging Face has no such model. "
            "Check the name, or write local/./PATH for a folder."
        ) from error
    except (OSError, errors.HTTPError) as error:
        raise ProviderDown(f"local/{name} could not be downloaded: {error}") from error


def _download(name: str) -> Path:
    print(f"Downloading {name} from Hugging Face. This happens once.", file=sys.stderr)
    # The small files come first, so that a model that cannot run is refused before its gigabytes.
    folder = Path(snapshot_download(name, allow_patterns=DESCRIPTION))
    Checkpoint(name, folder).check_description()
    for file in get_cached_repo_tree(name):
        if fnmatch(file.path, WEIGHTS):
            hf_hub_download(name, file.path, revision=folder.name)
    return folder


def _downloaded(name: str) -> Path | None:
    try:
        folder = Path(snapshot_download(name, allow_patterns=[*DESCRIPTION, WEIGHTS], local_files_only=True))
    except errors.LocalEntryNotFoundError:
        return None
    return folder if any(folder.glob(WEIGHTS)) else None
