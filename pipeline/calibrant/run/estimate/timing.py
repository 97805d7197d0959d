"""Times one model of any kind. It runs in a process of its own, whose peak memory it reports."""

from dataclasses import replace
from pathlib import Path
from time import perf_counter

import numpy as np

from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import PartSpec
from calibrant.machine.cores import processor_name
from calibrant.plugins import study_files
from calibrant.run.estimate.rates import (
    GROWTH,
    Rates,
    Request,
    peak_of_this_process,
    room_on_the_host,
    sizes_up_to,
)
from calibrant.training.solving import predict_with, solve_run

FEWEST_TO_SOLVE, SAMPLES_A_CLASS = 500, 8


def time_model(request: Request) -> Rates:
    with study_files(Path()):
        if not request.plan.needs_torch:
            return time_solver(request)
        # Imported here, since they need torch.
        from calibrant.machine.devices import choose_threads, use_device
        from calibrant.run.estimate.network_timing import time_embedding, time_network
        from calibrant.training.pretrained.frozen import head_spec
        from calibrant.training.pretrained.solved_head import STARTS

        choose_threads()
        device, plan = use_device(), request.plan
        if not plan.model.frozen:
            return time_network(request, device)
        backbone = request.same_backbone or time_embedding(request, device)
        features = _made_up_features(request.some, backbone.width)
        on_features = replace(request, plan=replace(plan, model=head_spec(plan.model)))
        on_features = replace(on_features, some=features, seconds=request.seconds / 3)
        head = time_solver(on_features) if plan.solver else time_network(on_features, device)
        starts = [replace(plan, solver=PartSpec(name)) for name in STARTS if plan.head_start]
        head_start = backbone.head_start or sum(
            time_solver(replace(on_features, plan=each)).once for each in starts
        )
        return replace(
            head,
            device=backbone.device,
            is_gpu=backbone.is_gpu,
            room=backbone.room,
            memory=backbone.memory if backbone.is_gpu else max(backbone.memory, head.memory),
            pretrained_bytes=backbone.pretrained_bytes,
            embedding=backbone.embedding,
            head_start=head_start,
        )


def time_solver(request: Request) -> Rates:
    """Solve on ever more samples while time allows. A solver's time grows about as they do."""
    some, seconds = request.some, 0.0
    first = max(FEWEST_TO_SOLVE, SAMPLES_A_CLASS * len(some.classes))
    for turn, size in enumerate(sizes_up_to(first, len(some))):
        # The first turn also imports the solver's library, so there is always a second.
        if turn > 1 and GROWTH * seconds > request.seconds:
            break
        train, validation = some.take(np.arange(size)), some.take(np.arange(-(size // 5 or 1), 0))
        started = perf_counter()
        solver, record = solve_run(request.plan, 0, train, validation)
        seconds = perf_counter() - started
    started = perf_counter()
    predict_with(solver, record, train)
    # Solvers copy their training set in float64.
    unseen_bytes = 8 * some.inputs.shape[1] * (request.train_size - len(train))
    return Rates(
        device=processor_name(),
        is_gpu=False,
        memory=peak_of_this_process() + unseen_bytes,
        room=request.room or room_on_the_host() // request.sharing,
        width=some.inputs.shape[1],
        once=seconds * request.train_size / len(train),
        to_predict=(perf_counter() - started) / len(train),
        model_bytes=8 * (record.parameters or 0),
    )


def _made_up_features(some: Samples, width: int) -> Samples:
    """Classes that overlap a little, in correlated directions, as a backbone's features do."""
    random = np.random.default_rng(0)
    spread = np.arange(1, width + 1) ** -0.5
    centres = random.normal(size=(len(some.classes), width)) * spread / 2
    points = centres[some.known_labels] + random.normal(size=(len(some), width)) * spread
    turn = np.linalg.qr(random.normal(size=(width, width)))[0]
    return Samples((points @ turn).astype(np.float32), some.labels, some.classes, "features")
