import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.transforms import functional as reference

from calibrant.batches.image import ImageBatches, crop_and_flip
from calibrant.config.recipe import Recipe
from calibrant.io.storage.samples import Samples
from tests.support.data_files import noise_images

IDENTITY = {"mean": [0.0] * 3, "std": [1.0] * 3}


def source(images, device, preprocessing=IDENTITY):
    return ImageBatches(
        Samples(images, np.arange(len(images))), preprocessing, torch.device(device)
    )


def epoch(batches, seed=0, **recipe):
    return list(batches.shuffled(Recipe(epochs=1, **recipe), torch.Generator().manual_seed(seed)))


def test_every_crop_and_flip_equals_torchvision(device):
    cases = torch.cartesian_prod(torch.arange(5), torch.arange(5), torch.arange(2))
    images = noise_images(len(cases), (6, 7, 3))
    on_device = torch.from_numpy(images).to(device), cases.to(device)
    found = crop_and_flip(on_device[0], 2, on_device[1][:, :2], on_device[1][:, 2].bool())
    for image, (top, left, flip), ours in zip(images, cases.tolist(), found.cpu(), strict=True):
        expected = reference.crop(reference.pad(Image.fromarray(image), 2), top, left, 6, 7)
        assert np.array_equal(ours, reference.hflip(expected) if flip else expected)


def test_standardising_equals_torchvision(device):
    images = noise_images(5, (6, 7, 3)) // np.uint8([1, 2, 4])
    fitted = ImageBatches.fit_preprocessing(Samples(images))
    assert fitted["mean"] == pytest.approx((images / 255).mean(axis=(0, 1, 2)))
    assert fitted["std"] == pytest.approx((images / 255).std(axis=(0, 1, 2)))
    found = torch.cat([batch.inputs for batch in source(images, device, fitted).in_order(2)])
    expected = [
        reference.normalize(reference.to_tensor(i), fitted["mean"], fitted["std"]) for i in images
    ]
    torch.testing.assert_close(found.cpu(), torch.stack(expected))


def test_a_constant_channel_is_not_divided_by_zero():
    assert ImageBatches.fit_preprocessing(Samples(np.full((3, 2, 2, 1), 7, np.uint8)))["std"] == [1]


def test_data_stays_uint8_on_the_device_and_batches_are_channels_last(device):
    batches = source(noise_images(8), device)
    assert (batches.images.dtype, batches.images.device.type) == (torch.uint8, device.type)
    for batch in [*epoch(batches, crop_padding=4, flip=True), *batches.in_order(4)]:
        assert batch.inputs.is_contiguous(memory_format=torch.channels_last)
        assert batch.inputs.device.type == batch.labels.device.type == device.type


def test_an_epoch_has_full_batches_of_distinct_samples_with_their_labels():
    images = noise_images(23, (4, 4, 3))
    batches = epoch(source(images, "cpu"), batch_size=5)
    labels = torch.cat([batch.labels for batch in batches]).tolist()
    assert len(labels) == len(set(labels)) == 20
    pixels = torch.cat([batch.inputs for batch in batches]).permute(0, 2, 3, 1)
    assert np.array_equal((255 * pixels).round(), images[labels])


def test_a_set_smaller_than_a_batch_is_one_batch():
    assert [len(batch.labels) for batch in epoch(source(noise_images(3), "cpu"))] == [3]


def test_each_sample_gets_its_own_shift_and_flip():
    image = np.zeros((9, 9, 3), np.uint8)
    image[4, 1] = 255
    (batch,) = epoch(
        source(np.stack([image] * 400), "cpu"), batch_size=400, crop_padding=1, flip=True
    )
    places = {tuple(each) for each in batch.inputs[:, 0].nonzero()[:, 1:].tolist()}
    assert places == {(row, column) for row in (3, 4, 5) for column in (0, 1, 2, 6, 7, 8)}


@pytest.mark.cuda
def test_the_gpu_sees_the_batches_that_the_cpu_sees():
    options = {"batch_size": 4, "crop_padding": 4, "flip": True}
    on_cpu, on_gpu = (epoch(source(noise_images(8), name), **options) for name in ("cpu", "cuda"))
    for first, second in zip(on_cpu, on_gpu, strict=True):
        torch.testing.assert_close(first.inputs, second.inputs.cpu())


def test_a_random_crop_lies_inside_the_image_and_fills_it():
    from calibrant.batches.image import random_boxes, zoom

    boxes = random_boxes(2000, 0.3, torch.Generator().manual_seed(0))
    sides, centres = boxes.diagonal(dim1=1, dim2=2), boxes[:, :, 2]
    assert (centres.abs() + sides).max() <= 1 + 1e-6
    assert sides.prod(dim=1).min() == pytest.approx(0.3, abs=0.01)
    assert (sides[:, 0] / sides[:, 1]).max() == pytest.approx(4 / 3, abs=0.01)
    ramp = torch.arange(8.0).expand(1, 1, 8, 8)
    right_half = torch.tensor([[[0.5, 0, 0.5], [0, 1, 0]]])
    assert zoom(ramp, right_half)[0, 0, 0].tolist() == [3.75, 4.25, 4.75, 5.25, 5.75, 6.25, 6.75, 7]
