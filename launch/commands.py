"""From a job config to the commands that start it. Nothing here runs them."""

import dataclasses
import os
import re
import shlex
import socket
from collections.abc import Sequence

from ml_collections import ConfigDict

RUNS = (
    "smoke",
    "starter",
    "t5_voc_small",
    "t5_voc_base",
    "t5_all",
    "t5_all_small",
    "t5_all_base",
    "pad_voc",
    "mac_voc",
    "mac_voc_performer",
    "paper",
)


@dataclasses.dataclass(frozen=True)
class Command:
    argv: list[str]
    env: dict[str, str] = dataclasses.field(default_factory=dict)
    stdin: str = ""

    def __str__(self) -> str:
        """The same command as a shell would take it."""
        line = shlex.join([*(f"{name}={value}" for name, value in self.env.items()), *self.argv])
        end = "EOF"
        while end in self.stdin:
            end += "_"
        return f"{line} <<'{end}'\n{self.stdin}{end}" if self.stdin else line


def _train(job: ConfigDict, *, distributed: bool, cluster: Sequence[object] = ()) -> list[str]:
    """Without `cluster` (coordinator, process count, process index), JAX detects it."""
    if job.trainer == "unisynth":
        program, folder, join = ["unisynth_jax", "train"], "runs", "--distributed"
        folders = [f"--data-dir={job.data_dir}", f"--model-dir={job.model_dir}"]
        names = ("--coordinator", "--process-count", "--process-index")
    elif job.trainer == "t5x":
        # Despite its name, this flag only calls jax.distributed.initialize, on any hardware.
        program, folder, join = ["t5x.train"], "t5x", "--multiprocess_gpu"
        folders = [f"--tfds_data_dir={job.data_dir}", f"--gin.MODEL_DIR={job.model_dir!r}"]
        names = ("--coordinator_address", "--process_count", "--process_index")
    else:
        raise ValueError(f"trainer must be unisynth or t5x, not {job.trainer!r}")
    if job.run not in RUNS and not job.run.endswith(".gin"):
        raise ValueError(f"run must be a .gin file or one of {', '.join(RUNS)}, not {job.run!r}")
    for binding in job.gin:
        if not re.match(r"[\w./]+\s*=\s*\S", str(binding)):
            raise ValueError(f"a gin binding is NAME=VALUE, not {binding!r}")
        if re.match(r"MODEL_DIR\s*=", binding):
            raise ValueError("set the model folder with --config.model_dir, not with gin")
    gin_file = f"unisynth_jax/configs/{folder}/{job.run}.gin" if job.run in RUNS else job.run
    argv = [job.python, "-m", *program, f"--gin_file={gin_file}", *folders]
    argv += [f"--gin.{binding}" for binding in job.gin]
    argv += [join] if distributed else []
    return argv + [f"{name}={value}" for name, value in zip(names, cluster, strict=False)]


def _options(job: ConfigDict, *fields: str) -> list[str]:
    return [f"--{field.replace('_', '-')}={job[field]}" for field in fields if job[field]]


def _tpu_pod(job: ConfigDict) -> list[Command]:
    if job.tpu.startswith("-"):
        raise ValueError(f"{job.tpu!r} is not the name of a TPU")
    for field in ("data_dir", "model_dir"):
        if not (job.shared_mount or job[field].startswith("gs://")):
            raise ValueError(
                f"{field} {job[field]!r} is not a gs:// path; "
                "if every worker mounts it, add --config.shared_mount"
            )
    # The run inherits the lock, so a second launch cannot replace a live run's process id.
    script = f"""set -e
{job.setup}
exec 9>>~/unisynth.pid
flock -n 9 || {{ echo "launch: a run is still going on $HOSTNAME" >&2; exit 1; }}
nohup setsid {shlex.join(_train(job, distributed=True))} >>~/unisynth.log 2>&1 </dev/null &
echo $! >~/unisynth.pid
sleep {job.watch_seconds}
kill -0 $! 2>/dev/null || {{ tail -n 20 ~/unisynth.log >&2; wait $!; exit; }}
echo "$HOSTNAME: running, with its log in ~/unisynth.log"
"""
    ssh = ["gcloud", "compute", "tpus", "tpu-vm", "ssh", job.tpu, "--worker=all"]
    return [Command([*ssh, *_options(job, "zone", "project"), f"--command={script}"])]


def _slurm(job: ConfigDict) -> list[Command]:
    # JAX gives each task the GPU numbered SLURM_LOCALID. So there is one task for each GPU, and
    # each must see all of its node's, which --gpus-per-task would prevent.
    # Some versions of srun do not inherit --cpus-per-task.
    srun = ["srun", "--kill-on-bad-exit=1", f"--cpus-per-task={job.cpus_per_task}"]
    script = f"""#!/bin/bash
#SBATCH --nodes={job.nodes}
#SBATCH --ntasks-per-node={job.gpus_per_node}
#SBATCH --gpus-per-node={job.gpus_per_node}
#SBATCH --cpus-per-task={job.cpus_per_task}
#SBATCH --requeue
#SBATCH --open-mode=append
set -e
{job.setup}
{shlex.join([*srun, *_train(job, distributed=True)])}
"""
    # Text goes in arguments: an #SBATCH line has no way to quote a newline.
    options = _options(job, "job_name", "time", "partition", "account")
    return [Command(["sbatch", *options, *map(str, job.sbatch_options)], stdin=script)]


def _one_host(job: ConfigDict) -> list[Command]:
    if job.processes == 1:
        return [Command(_train(job, distributed=False))]
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    # By default every process would claim every GPU, and the coordinator every interface.
    return [
        Command(
            _train(job, distributed=True, cluster=(address, job.processes, index)),
            env={"JAX_LOCAL_DEVICE_IDS": str(index), "JAX_COORDINATOR_BIND_ADDRESS": address},
        )
        for index in range(job.processes)
    ]


def plan(job: ConfigDict, *, dry_run: bool) -> list[Command]:
    """The commands to run side by side. Raises ValueError for a job that cannot work."""
    targets = {"tpu_pod": _tpu_pod, "slurm": _slurm, "one_host": _one_host}
    if job.target not in targets:
        raise ValueError(f"target must be one of {', '.join(targets)}, not {job.target!r}")
    for field in ("model_dir", "data_dir", "tpu"):
        if job.get(field) == "":
            if not dry_run:
                raise ValueError(f"--config.{field} is not set")
            remote = job.target == "tpu_pod" and field != "tpu"
            job[field] = f"{'gs://' if remote else ''}<{field.upper()}>"
    for field in ("nodes", "gpus_per_node", "cpus_per_task", "processes", "watch_seconds"):
        if job.get(field, 1) < 1:
            raise ValueError(f"{field} must be at least 1, not {job[field]}")
    # Shells leave the ~ of --flag=~/path alone, and from here on it is quoted.
    for field in ("model_dir", "data_dir", "run", "python"):
        if job.target == "tpu_pod":
            job[field] = re.sub("^~/", "./", job[field])  # SSH starts in the worker's home
        else:
            job[field] = os.path.expanduser(job[field])
    return targets[job.target](job)
