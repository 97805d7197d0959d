"""On PYTHONPATH, this sends SIGKILL to a training stage and its DVC at the moment KILL_AT names."""

import atexit
import os
import signal
import sys

MOMENT, _, COUNT = os.environ.get("KILL_AT", "").partition(":")
seen = 0


def _count(partial=None):
    global seen
    seen += 1
    if seen == int(COUNT):
        if partial:
            os.truncate(partial, os.stat(partial).st_size // 2)  # noqa: PTH116
        os.killpg(0, signal.SIGKILL)


def _watch(event, arguments):
    if event == "os.rename":
        source, target = map(str, arguments[:2])
        if MOMENT == "checkpoint" and target.endswith("checkpoint.pt"):
            # On a slow disk the run could otherwise end before the next one is due.
            sys.modules["calibrant.training.checkpoints"].MOST_SHARE_OF_TIME = 1
            _count(source)
        elif MOMENT == "result" and target.endswith(MOMENT):
            _count()
    elif event == "os.link" and MOMENT == "delivery":
        _count()


if sys.orig_argv[1:5] == ["-m", "calibrant", "stage", "train"]:
    sys.addaudithook(_watch)
    if MOMENT == "exit":
        atexit.register(_count)
    if MOMENT == "step":
        from torch.nn.modules.module import register_module_forward_hook

        register_module_forward_hook(
            lambda module, *_: _count() if type(module).__name__ == "Classifier" else None
        )
