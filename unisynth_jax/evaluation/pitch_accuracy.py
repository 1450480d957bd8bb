"""Raw pitch accuracy and overall accuracy, by mir_eval (the paper's section 4.2.4).

Contours are in Hz at the mel's frames, with 0 where unvoiced. Shifts are in semitones.
"""

import re
import warnings

import numpy as np
from jaxtyping import Float
from mir_eval import melody

Contour = Float[np.ndarray, " _frames"]

_NUMBER = r"[-+]?\d{1,2}(?:\.\d+)?(?![\d.])"
_TAG = re.compile(rf"\btranspose=({_NUMBER}(?:,{_NUMBER})*)")


def tagged_shift(comment: str) -> float | None:
    """From a file's comment tag. Channels that were shifted apart give no one shift."""
    shifts = set(map(float, tag[1].split(","))) if (tag := _TAG.search(comment)) else set()
    return shifts.pop() if len(shifts) == 1 else None


def fitted_to(f0_hz: Contour, frames: int) -> Contour:
    """Cut, or lengthened with unvoiced frames."""
    return np.pad(f0_hz[:frames], (0, max(frames - len(f0_hz), 0)))


def estimate_shift(source_hz: Contour, output_hz: Contour) -> float:
    """The median interval in frames where both are voiced; 0 if there are none."""
    output_hz = fitted_to(output_hz, len(source_hz))
    both = (source_hz > 0) & (output_hz > 0)
    return float(np.median(12 * np.log2(output_hz[both] / source_hz[both]))) if both.any() else 0.0


def pitch_accuracies(source_hz: Contour, output_hz: Contour, shift: float) -> dict[str, float]:
    """`oa50`, `oa25` and, unless the source is all unvoiced, `rpa`."""
    wanted_hz, output_hz = source_hz * 2 ** (shift / 12), fitted_to(output_hz, len(source_hz))
    series = [
        each for hz in (wanted_hz, output_hz) for each in (1.0 * (hz > 0), melody.hz2cents(hz))
    ]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* melody has no voiced frames")
        found = {f"oa{c}": melody.overall_accuracy(*series, cent_tolerance=c) for c in (50, 25)}
        if wanted_hz.any():
            found["rpa"] = melody.raw_pitch_accuracy(*series)
    return {name: float(value) for name, value in found.items()}
