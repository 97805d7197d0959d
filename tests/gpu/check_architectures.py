import pytest

from tests.gpu.cases import FULL_SIZE, assert_as_on_the_cpu, full_size


@pytest.mark.parametrize("name", FULL_SIZE)
def test_an_architecture(tmp_path, record_property, name):
    """Three steps of four samples, since the CPU must take them too."""
    plan, samples = full_size(name, tmp_path, 12)
    # At a preset's own rate, so few samples would make rounding grow from step to step.
    rates = {key: 1e-3 * rate for key, rate in plan.recipe.items() if key.endswith("learning_rate")}
    plan.recipe.update(rates, batch_size=4, accumulation=1, base_batch_size=None)
    assert_as_on_the_cpu(plan, samples, tmp_path / "model", record_property)
