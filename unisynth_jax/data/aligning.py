import dataclasses
from unisynth_jax.features.aligned import Aligned
from unisynth_jax.data.label_files import read_textgrid


@dataclasses.dataclass(frozen=True)
class ClipAligner:
    root: object
    language: str

    def __call__(self, clip, phrases, frames, complain):
        segments = read_textgrid(self.root / clip.alignment, self.language)
        return Aligned.of(segments, frames).at(phrases.places.clip(0, frames - 1)), None
