"""What the launcher prints of its jobs' logs, where there is no terminal."""

from calibrant.run.display import open_display
from calibrant.run.jobs import Job


def test_a_warning_is_shown_once_and_a_note_for_each_job(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    jobs = [Job("run", seed, trains=True) for seed in (0, 1)]
    for job in jobs:
        job.begin("the CPU")
        with job.log.open("a") as log:
            log.write("warning: same\nnote: own\nchatter\nerror: cause\n  fix\n")
    with open_display() as display:
        display.show(jobs)
        jobs[1].end("it ended with status 1")
        display.show(jobs)
    lines = [line.partition(" after ")[0] for line in capsys.readouterr().out.splitlines()]
    assert lines == [
        "run seed 0: warning: same",
        "run seed 0: note: own",
        "[0/2] run seed 0 started on the CPU",
        "run seed 1: note: own",
        "[0/2] run seed 1 started on the CPU",
        "[1/2] run seed 1 failed",
    ]
    assert jobs[1].cause == "cause\n  fix"
