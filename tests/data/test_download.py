"""Downloads, from a server on loopback."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import torchvision
import yaml

from calibrant.data.reading import needs_download, read_data, read_ood
from calibrant.data.sources.source_files import read_source_file
from calibrant.errors import CalibrantError
from tests.support.data_files import cifar_members, random_cifar, write_archive, write_svhn
from tests.support.studies import ROOT


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        content = self.server.files.get(self.path)
        if content is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if self.server.drops else content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.files, running.requests, running.drops = {}, [], False
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CALIBRANT_DOWNLOADS", str(tmp_path / "cache"))
    return lambda: [file for file in tmp_path.glob("cache/**/*") if file.is_file()]


def publish(server, name, files):
    """The tracked source file of `name`, pointed at `files` on the server."""
    source = yaml.safe_load((ROOT / f"data/sources/{name}.yaml").read_text())
    for download, file in zip(source["downloads"], files, strict=True):
        server.files[f"/{file.name}"] = file.read_bytes()
        download["url"] = f"http://127.0.0.1:{server.server_port}/{file.name}"
        download["checksum"] = f"sha256:{hashlib.sha256(file.read_bytes()).hexdigest()}"
    path = files[0].parent / f"{name}.yaml"
    path.write_text(yaml.safe_dump(source))
    return path


def publish_cifar(server, folder, classes=10):
    members = cifar_members(classes, *random_cifar(classes))
    return publish(server, f"cifar{classes}", [write_archive(folder / "cifar.tar.gz", members)])


@pytest.mark.parametrize("classes", [10, 100])
def test_cifar_is_downloaded_once(server, cache, tmp_path, classes):
    source = publish_cifar(server, tmp_path, classes)
    assert needs_download(source)
    for _ in range(2):
        found = read_data(f"cifar{classes}", source)
        assert np.array_equal(found["test"].inputs, random_cifar(classes)[1][0])
    assert len(server.requests) == len(cache()) == 1
    assert not needs_download(source)


def test_svhn_as_ood_fetches_only_its_test_file(server, cache, tmp_path):
    train, test = random_cifar(10)
    files = [write_svhn(tmp_path / "train.mat", *train), write_svhn(tmp_path / "test.mat", *test)]
    source = publish(server, "svhn", files)
    assert np.array_equal(read_ood("svhn", source, "ood.svhn").inputs, test[0])
    assert server.requests == ["/test.mat"]
    assert np.array_equal(read_data("svhn", source)["train"].labels, train[1])


@pytest.mark.parametrize("fault", ["404", "checksum", "IncompleteRead", "refused"])
def test_a_failed_download_leaves_nothing_and_says_what_to_do(server, cache, tmp_path, fault):
    source = publish_cifar(server, tmp_path)
    if fault == "404":
        server.files.clear()
    elif fault == "checksum":
        server.files["/cifar.tar.gz"] = b"another file"
    elif fault == "IncompleteRead":
        server.drops = True
    else:
        server.shutdown()
        server.server_close()
    with pytest.raises(CalibrantError, match=rf"cifar\.tar\.gz.*{fault}.*local copy.*data\.path"):
        read_data("cifar10", source)
    assert cache() == []


def test_a_damaged_cached_file_is_fetched_again(server, cache, tmp_path):
    source = publish_cifar(server, tmp_path)
    read_data("cifar10", source)
    cache()[0].write_bytes(b"damaged")
    assert len(read_data("cifar10", source)["train"]) == 20
    assert len(server.requests) == 2


def test_the_addresses_are_those_that_torchvision_uses():
    def urls(name):
        return [each.url for each in read_source_file(ROOT / f"data/sources/{name}.yaml").downloads]

    sets = torchvision.datasets
    assert urls("cifar10") + urls("cifar100") == [sets.CIFAR10.url, sets.CIFAR100.url]
    assert urls("svhn") == [sets.SVHN.split_list[split][0] for split in ("train", "test")]
