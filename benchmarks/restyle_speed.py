"""Times the whole `unisynth restyle` command, and its peak memory.

    python benchmarks/restyle_speed.py [--singing FOLDER]

The inputs repeat the audio under FOLDER (by default, the examples). Linux or macOS.
"""

import argparse
import tempfile
from pathlib import Path

from convert import EXAMPLES, measure, read_speech, write_input

# Minutes, whether it is 48 kHz stereo, and the options. Belt is the slowest signal edit.
CASES = (
    (1, False, "--technique vibrato"),
    (1, True, "--technique vibrato"),
    (1, True, "--technique breathy"),
    (1, True, "--technique belt"),
    (5, True, "--technique belt"),
    (1, True, "--technique belt --method starter"),
    (1, True, "--detect"),
)


def main(singing, scratch):
    audio, source, cache = read_speech(singing, 120), scratch / "in.wav", scratch / "cache"
    out = ("-o", scratch / "out.wav", "--overwrite")
    write_input(source, audio, 15)
    measure("restyle", source, "--technique", "belt", "--method", "starter", *out, cache=cache)
    print("| Options | Input | Times real time | Peak GB |\n| --- | --- | --- | --- |")
    for minutes, studio, options in CASES:
        write_input(source, audio, 60 * minutes, studio=studio)
        arguments = *options.split(), *(() if options == "--detect" else out)
        seconds, gigabytes = measure("restyle", source, *arguments, cache=cache)
        shape = f"{minutes} min, {'48 kHz stereo' if studio else '16 kHz mono'}"
        print(
            f"| `{options}` | {shape} | {60 * minutes / seconds:.1f} | {gigabytes:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--singing", type=Path, default=EXAMPLES, metavar="FOLDER")
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args().singing, Path(folder))
