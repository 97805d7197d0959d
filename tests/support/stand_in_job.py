"""A job that starts as a real one does, and then only prints the GPUs that it was given."""

import os

from calibrant.run import local


def work(*arguments):
    local.run_stage_script = lambda *_: print(os.environ["CUDA_VISIBLE_DEVICES"])
    REAL_WORK(*arguments)


REAL_WORK = local._work
