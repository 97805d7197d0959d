"""Writes a model's training curves as TensorBoard's event files, while it trains.

They lie outside DVC's outputs, so they make no stage stale. A run that starts again, or resumes,
replaces the file with the epochs that it has, so no epoch appears twice.
"""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.summary import scalar

from calibrant.io.storage.layout import seed_folder
from calibrant.io.storage.model_record import EpochRecord

CURVES = Path("out/curves")


class Curves:
    def __init__(self, run: str, seed: int) -> None:
        self._folder = seed_folder(CURVES / run, seed)
        self._writer: EventsWriter | None = None
        self._written = 0

    def update(self, history: list[EpochRecord]) -> None:
        """Add the epochs that the file lacks. A failure to write must not stop training."""
        with suppress(OSError):
            if self._writer is None:
                shutil.rmtree(self._folder, ignore_errors=True)
                self._folder.mkdir(parents=True, exist_ok=True)
                self._writer = EventsWriter(str(self._folder / "events"))
                # This tells a TensorBoard that is running to forget the earlier attempt.
                self._writer.write_event(Event(step=0, session_log={"status": "START"}))
            for epoch in history[self._written :]:
                for side, values in (("train", epoch.train), ("validation", epoch.validation)):
                    for name, value in values.items():
                        summary = scalar(f"{side}/{name}", value)
                        event = Event(wall_time=time.time(), step=epoch.epoch, summary=summary)
                        self._writer.write_event(event)
                self._written += 1
            self._writer.flush()
