"""The metrics' names, in the order of every table."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Metric:
    meaning: str
    higher_is_better: bool = False

    def badness(self, value: float) -> float:
        """0 is perfect, since whatever is better when higher ends at 1."""
        return 1 - value if self.higher_is_better else value


METRICS = {
    "all_fad": Metric("Fréchet audio distance from all outputs to all real recordings."),
    "performer_fad": Metric(
        "Fréchet audio distance from the outputs in one voice to real recordings of that voice, "
        "averaged over voices."
    ),
    "rpa": Metric(
        "Raw pitch accuracy: the share of the source's voiced frames where the output is within "
        "50 cents of the shifted source.",
        higher_is_better=True,
    ),
    "oa50": Metric(
        "Overall accuracy: the share of all frames with the right voicing, and the pitch within "
        "50 cents.",
        higher_is_better=True,
    ),
    "oa25": Metric("Overall accuracy within 25 cents.", higher_is_better=True),
    "ppg_js": Metric("Jensen-Shannon divergence from the source's posteriors, in bits a frame."),
    "ppg_wasserstein": Metric(
        "Wasserstein distance from the source's posteriors, where any two classes are 1 apart."
    ),
    "wer": Metric("Word error rate: all word errors over all words."),
    "similarity": Metric(
        "Cosine of the output's voiceprint with that of the check recording, or else the voice.",
        higher_is_better=True,
    ),
    "mcd": Metric("Mel-cepstral distortion from the parallel target after time warping, in dB."),
}
