"""Loads the fitted models in an export's folder, with torch only if they need it."""

from pathlib import Path

from calibrant.export.description import Description
from calibrant.export.network import Network
from calibrant.io.storage.layout import seed_folder
from calibrant.io.storage.model_record import read_record
from calibrant.training.solving import SolvedPredictor


def load_network(folder: Path, described: Description, device: str | None) -> Network:
    folders = [seed_folder(folder, member.seed) for member in described.members]
    if read_record(folders[0]).plan.needs_torch:
        from calibrant.export.torch_network import TorchNetwork

        return TorchNetwork(folder, described, device)
    return Network([SolvedPredictor(each, read_record(each)) for each in folders], described)
