"""Small data sets, written in the formats that their publishers use."""

import io
import json
import pickle
import struct
import tarfile
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image
from scipy.io import savemat


def noise_images(count, shape=(32, 32, 3), seed=0):
    return np.random.default_rng(seed).integers(0, 256, (count, *shape), dtype=np.uint8)


def encode_png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels.squeeze()).save(file, "PNG")
    return file.getvalue()


def write_parquet(path, images, labels=None, names=None, columns=("image", "label"), **extra):
    encoded = [each if isinstance(each, bytes) else encode_png(each) for each in images]
    content = {**extra, columns[0]: [{"bytes": each, "path": None} for each in encoded]}
    if labels is not None:
        content[columns[1]] = list(labels)
    features = {"info": {"features": {columns[1]: {"names": names, "_type": "ClassLabel"}}}}
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pa.table(content, metadata={"huggingface": json.dumps(features)} if names else None)
    pq.write_table(table, path)
    return path


def write_svhn(path, images, digits):
    labels = np.where(np.asarray(digits) == 0, 10, digits).astype(np.uint8)
    savemat(path, {"X": images.transpose(1, 2, 3, 0), "y": labels[:, None]}, do_compression=True)
    return path


class _Python2Pickler(pickle._Pickler):
    """The official files come from Python 2, where text and bytes were one type."""

    def save_string(self, value):
        data = value.encode() if isinstance(value, str) else value
        self.write(pickle.BINSTRING + struct.pack("<i", len(data)) + data)

    dispatch: ClassVar = {**pickle._Pickler.dispatch, str: save_string, bytes: save_string}


def python2_pickle(value):
    file = io.BytesIO()
    _Python2Pickler(file, protocol=2).dump(value)
    return file.getvalue().replace(b"numpy._core.multiarray", b"numpy.core.multiarray")


def cifar_members(classes, train, test):
    """`train` and `test` are (images, labels). Returns each member's path and bytes."""

    def batch(images, labels):
        rows = images.transpose(0, 3, 1, 2).reshape(len(images), -1).copy()
        labels = [int(label) for label in labels]
        if classes == 10:
            return {"data": rows, "labels": labels}
        return {"data": rows, "fine_labels": labels, "coarse_labels": [n // 5 for n in labels]}

    names = [f"class_{index}" for index in range(classes)]
    if classes == 10:
        fifths = zip(np.array_split(train[0], 5), np.array_split(train[1], 5), strict=True)
        members = {f"data_batch_{n}": batch(*fifth) for n, fifth in enumerate(fifths, start=1)}
        members |= {"test_batch": batch(*test), "batches.meta": {"label_names": names}}
    else:
        members = {
            "train": batch(*train),
            "test": batch(*test),
            "meta": {"fine_label_names": names},
        }
    folder = "cifar-10-batches-py" if classes == 10 else "cifar-100-python"
    return {f"{folder}/{name}": python2_pickle(content) for name, content in members.items()}


def write_archive(path, members):
    with tarfile.open(path, "w:gz") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return path


def write_folder(folder, members):
    for name, content in members.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def random_cifar(classes):
    return (
        (noise_images(2 * classes, seed=1), np.arange(2 * classes) % classes),
        (noise_images(classes, seed=2), np.arange(classes)[::-1]),
    )
