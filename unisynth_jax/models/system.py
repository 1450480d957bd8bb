"""An acoustic model with the extractors that it was trained on: what a saved model holds."""

import dataclasses
import functools
import hashlib
import json
import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import jax
import numpy as np
import pydantic
from flax.traverse_util import flatten_dict
from jaxtyping import Float

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features import trill
from unisynth_jax.features.content import ContentConfig, ContentExtractor
from unisynth_jax.features.paper import PaperExtractors, PaperParts
from unisynth_jax.features.pitch import Pitch, track_pitch
from unisynth_jax.models.acoustic import AcousticModel
from unisynth_jax.models.flowmac import FlowMac
from unisynth_jax.models.pad_vc import PadVc
from unisynth_jax.models.phone_head import PhoneHead
from unisynth_jax.models.t5_all import T5All
from unisynth_jax.models.t5_voice import T5Voice
from unisynth_jax.store import model_folder
from unisynth_jax.store.checksums import Checksum
from unisynth_jax.store.tensors import check_version, read_tensors, write_tensors
from unisynth_jax.vocoders import embedded

_STARTER_SETTINGS = ("correction", "pronunciation", "content", "phone_head", "pitch", "performer")
_FAMILIES = {each.FAMILY: each for each in (T5Voice, T5All, PadVc, FlowMac)}


def _of_its_family(settings: Any, _: Any) -> AcousticModel:
    if isinstance(settings, AcousticModel):
        return settings
    if not isinstance(settings, dict):
        raise ValueError("expected a model's settings")
    family = settings.get("family", T5Voice.FAMILY)
    if str(family) not in _FAMILIES:
        raise ValueError(f"the family {family!r} is none of {', '.join(_FAMILIES)}")
    own = {name: value for name, value in settings.items() if name != "family"}
    return pydantic.TypeAdapter(_FAMILIES[family]).validate_python(own)


@dataclasses.dataclass(frozen=True)
class MelSettings:
    rate_hz: int = mels.RATE_HZ
    hop_samples: int = mels.HOP_SAMPLES
    fft_samples: int = mels.FFT_SAMPLES
    bands: int = mels.BANDS


@pydantic.with_config(extra="forbid")
@dataclasses.dataclass(frozen=True)
class SystemConfig:
    """Two shares trade clear words and a clean sound for likeness; 0 turns each off.

    `correction` scales the model's error on the reference, which is added to a result.
    `pronunciation` moves the content toward that of the nearest reference frames.
    With `paper`, its parts measure the audio, and all the starter's own settings fall away.
    """

    model: Annotated[AcousticModel, pydantic.WrapValidator(_of_its_family)]
    correction: float = 0.0
    pronunciation: float = 0.0
    content: ContentConfig = dataclasses.field(default_factory=ContentConfig)
    phone_head: PhoneHead = dataclasses.field(default_factory=PhoneHead)
    pitch: Literal["swift"] = "swift"
    performer: Literal["envelope"] = "envelope"
    vocoder: str = embedded.NAME
    mel: MelSettings = MelSettings()
    paper: PaperParts | None = None

    def __post_init__(self) -> None:
        wanted: list[str] = [name for name in ("content", "hint") if name in self.model.channels]
        wanted += [name for name in ("correction", "pronunciation") if getattr(self, name)]
        if self.paper and wanted:
            raise ValueError(f"the paper's extractors give no {wanted[0]}")

    @property
    def format_version(self) -> int:
        """The oldest that holds it, so that older releases open all that they can run."""
        if self.model.FAMILY != T5Voice.FAMILY:
            return 3
        return 2 if self.paper or self.vocoder != embedded.NAME else 1

    def settings(self) -> dict[str, Any]:
        """What is saved. What only changes how it trains is the run's choice alone."""
        settings = dataclasses.asdict(self)
        del settings["model"]["rematerialise"], settings["model"]["frozen"]
        if self.model.FAMILY != T5Voice.FAMILY:
            settings["model"] = {"family": self.model.FAMILY, **settings["model"]}
        for name in _STARTER_SETTINGS if self.paper else ["paper"]:
            del settings[name]
        return settings

    def extractor_settings(self) -> dict[str, Any]:
        names = ("content", "phone_head", "pitch", "performer", "mel")
        # The paper's parts may move, so only their weights tell them apart.
        preset = {"preset": "paper"} if self.paper else {}
        return preset | {name: value for name, value in self.settings().items() if name in names}

    @classmethod
    def parse(
        cls,
        settings: dict[str, Any],
        *,
        where: Path | str,
        version: int = model_folder.FORMAT_VERSION,
    ) -> Self:
        try:
            config = pydantic.TypeAdapter(cls).validate_python(settings)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            setting = ".".join(map(str, first["loc"])) or "paper"
            raise UnisynthError(f"{where}: {setting}: {first['msg']}") from error
        if missing := flatten_dict(config.settings()).keys() - flatten_dict(settings).keys():
            raise UnisynthError(f"{where}: {'.'.join(min(missing))} is missing")
        if config.format_version > version:
            setting = "paper: needs" if config.paper else f"vocoder: any but {embedded.NAME} needs"
            setting = "model.family: needs" if config.format_version == 3 else setting
            raise UnisynthError(f"{where}: {setting} format version {config.format_version}")
        if config.mel != MelSettings():
            raise UnisynthError(
                f"{where}: needs {config.mel}, but the front end has {MelSettings()}"
            )
        return config


@dataclasses.dataclass(frozen=True, eq=False)
class System:
    """`features` holds the content `projection`, the `phone_head` and the `average_voice`.

    With the paper's extractors, it holds only a checksum of each one's weights.
    `performers` has a digest of each name that it was trained on.
    """

    config: SystemConfig
    weights: dict[str, Any]
    features: dict[str, Any]
    performers: frozenset[str] = frozenset()

    @classmethod
    def load(cls, folder: Path) -> Self:
        saved = model_folder.read_model(folder)
        where = folder / model_folder.CONFIG_NAME
        config = SystemConfig.parse(saved.config, where=where, version=saved.version)
        return cls(config, jax.device_put(saved.weights), saved.features, saved.performers)

    @classmethod
    def of_paper(cls, parts: PaperParts) -> Self:
        """Untrained, with whatever weights these parts have now."""
        extractors = PaperExtractors(parts)
        system = cls(SystemConfig(T5Voice(), paper=parts), {}, dict(extractors.checksums))
        vars(system)["paper"] = extractors  # They need not be loaded again.
        return system

    def save(self, folder: Path, *, card: str) -> None:
        saved = model_folder.ModelFolder(
            self.config.settings(),
            self.weights,
            self.features,
            self.config.format_version,
            self.performers,
        )
        model_folder.write_model(folder, saved, card=card)

    @classmethod
    def load_untrained(cls, path: Path) -> Self:
        features, metadata = read_tensors(path)
        found, settings = metadata.get("format_version"), metadata.get("config", "")
        version = check_version(path, found, supported=model_folder.FORMAT_VERSION)
        config = SystemConfig.parse(json.loads(settings), where=path, version=version)
        return cls(config, {}, features)

    def save_untrained(self, path: Path) -> None:
        """All but the weights, in the one file that prepared data and training runs keep."""
        config, version = json.dumps(self.config.settings()), str(self.config.format_version)
        write_tensors(path, self.features, {"config": config, "format_version": version})

    def extractors(self) -> dict[str, Any]:
        """Equal for two systems only if they give the same conditions, hints included."""
        digests = {
            name: hashlib.sha256(b"".join(map(np.ndarray.tobytes, jax.tree.leaves(arrays))))
            for name, arrays in self.features.items()
        }
        weights = {name: digest.hexdigest()[:12] for name, digest in digests.items()}
        return self.config.extractor_settings() | {"weights": weights}

    @functools.cached_property
    def paper(self) -> PaperExtractors | None:
        """The paper's extractors, if it names them. Other weights in their place are refused."""
        if (parts := self.config.paper) is None:
            return None
        if chosen := os.environ.get(trill.FOLDER_VARIABLE):
            parts = PaperParts(performer=chosen).over(parts)

        def check(name: str, checksum: Checksum) -> None:
            if not np.array_equal(checksum, self.features.get(name, ())):
                raise UnisynthError(
                    f"{getattr(parts, name)}: has other weights than the {name} extractor that "
                    "the model or its data was made with"
                )

        # A SavedModel is a program, and whoever wrote the config also wrote its checksum.
        if parts.performer != trill.NAME:
            check("performer", checksum := trill.folder_checksum(parts.performer))
            if not (chosen or trill.is_trusted(checksum)):
                raise UnisynthError(
                    f"{parts.performer}: the model names this TensorFlow program, which could do "
                    f"anything; if you trust it, set {trill.FOLDER_VARIABLE} to that folder"
                )
        extractors = PaperExtractors(parts)
        for name, checksum in extractors.checksums.items():
            check(name, checksum)
        return extractors

    @functools.cached_property
    def content_extractor(self) -> ContentExtractor | PaperExtractors:
        return self.paper or ContentExtractor(self.config.content, self.features["projection"])

    def track_pitch(self, audio: Spool) -> Pitch:
        return self.paper.crepe.track(audio) if self.paper else track_pitch(audio)

    @functools.cached_property
    def extractor_id(self) -> str:
        """Equal for two systems only if they give the same pitch and content."""
        if self.config.paper:
            return hashlib.sha256(
                json.dumps(self.extractors(), sort_keys=True).encode()
            ).hexdigest()
        settings = repr((self.config.content, self.config.pitch)).encode()
        return hashlib.sha256(
            settings + self.features["projection"]["matrix"].tobytes()
        ).hexdigest()

    def posteriors(
        self, content: Float[np.ndarray, "frames content"]
    ) -> Float[np.ndarray, "frames phones"]:
        if self.config.paper:
            return content
        return self.config.phone_head.posteriors(self.features["phone_head"], content)
