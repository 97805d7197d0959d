import numpy as np
import pytest

from tests.gpu.cases import IS_TINY, assert_as_on_the_cpu
from tests.support.training import EVERY_METHOD, digits, make_plan


@pytest.mark.parametrize("method", EVERY_METHOD)
def test_a_method(tmp_path, record_property, method):
    samples = digits()["train"].take(np.arange(64 if IS_TINY else 320))
    plan = make_plan(method, epochs=1, crop_padding=1, flip=True)
    assert_as_on_the_cpu(plan, samples, tmp_path, record_property)
