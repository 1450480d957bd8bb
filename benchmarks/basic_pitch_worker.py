"""Run by transcribe.py with basic-pitch's own Python: OUT_DIR CLIP..., to MIDI files and times."""

import json
import os
import sys
import time
from pathlib import Path

import onnxruntime
from basic_pitch import FilenameSuffix, build_icassp_2022_model_path
from basic_pitch.inference import Model, predict

folder, *clips = sys.argv[1:]
path = build_icassp_2022_model_path(FilenameSuffix.onnx)
model, options = Model(path), onnxruntime.SessionOptions()
# By default it starts a thread for every core of the machine, whichever it may run on.
options.intra_op_num_threads = len(os.sched_getaffinity(0))
model.model = onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
predict(clips[0], model)

clock, cpu = time.perf_counter(), time.process_time()
for number, clip in enumerate(clips):
    predict(clip, model)[1].write(f"{folder}/{number}.mid")
times = [time.perf_counter() - clock, time.process_time() - cpu]
Path(folder, "times.json").write_text(json.dumps(times))
