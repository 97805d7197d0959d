"""DUE's head: a sparse variational Gaussian process for each class, from gpytorch.

    loss = −ELBO/N = E_q[cross-entropy(f, y)] + KL(q(u) ‖ p(u)) / N

The kernel is RBF. The inducing points start at k-means centres of 1,000 training features, and
the length scale at those features' mean distance. It predicts the mean softmax of `samples` draws.

A new transformer gives all inputs nearly the same features, and its first steps move them by many
times their distance. Every kernel value then falls to 0, and no gradient is left. So under a
transformer the length scale starts at the features' length, and the mean at a draw from the prior.
"""

import warnings
from itertools import islice
from typing import Any

import torch
from pydantic import PositiveInt
from sklearn.cluster import KMeans
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from calibrant.batches import Batch, BatchSource
from calibrant.config.base import BaseSettings
from calibrant.config.recipe import Recipe
from calibrant.errors import CalibrantError
from calibrant.messages import wording
from calibrant.methods import Output, Part
from calibrant.methods._pooling import pool_passes
from calibrant.models import Classifier

with warnings.catch_warnings(action="ignore", category=FutureWarning):  # about torch.jit
    import gpytorch
    from linear_operator.utils.errors import NanError, NotPSDError

STARTING_BATCHES, STARTING_BATCH_SIZE = 10, 100
TRAINING_DRAWS = 10


class Settings(BaseSettings):
    inducing_points: PositiveInt | None = None  # by default as many as there are classes


class PredictSettings(BaseSettings):
    samples: PositiveInt = 32


class VariationalGP(gpytorch.models.ApproximateGP):
    """The classes share their inducing points, and nothing else."""

    def __init__(self, width: int, classes: int, points: int) -> None:
        shape = torch.Size([classes])
        posterior = gpytorch.variational.CholeskyVariationalDistribution(points, batch_shape=shape)
        super().__init__(
            gpytorch.variational.VariationalStrategy(self, torch.randn(points, width), posterior)
        )
        self.mean = gpytorch.means.ConstantMean(batch_shape=shape)
        rbf = gpytorch.kernels.RBFKernel(batch_shape=shape)
        self.kernel = gpytorch.kernels.ScaleKernel(rbf, batch_shape=shape)

    def forward(self, features: Tensor) -> Any:
        return gpytorch.distributions.MultivariateNormal(self.mean(features), self.kernel(features))


class VariationalHead(nn.Module):
    """Features (m, width) to the mean logits (m, classes). `spread` is then their deviation."""

    def __init__(self, width: int, classes: int, points: int) -> None:
        super().__init__()
        self.gp = VariationalGP(width, classes, points)
        self.spread = torch.empty(0)

    def forward(self, features: Tensor) -> Tensor:
        try:
            latent = self.gp(features)
        except (NanError, NotPSDError):
            # The run has diverged, which the loop tells from its logits and reports.
            self.spread = (features[:, :1] * torch.nan).expand(-1, self.gp.mean.batch_shape[0])
            return self.spread
        self.spread = latent.variance.sqrt().T
        mean: Tensor = latent.mean.T
        return mean

    @torch.no_grad()
    def start_from(self, features: Tensor, wide: bool = False) -> None:
        """Set the inducing points and the length scale. `wide` is the start for a transformer."""
        inducing = self.gp.variational_strategy.inducing_points
        if len(features) < len(inducing):
            raise CalibrantError(
                f"variational_gp: {len(inducing)} inducing points cannot start from "
                f"{len(features)} samples. Lower its `inducing_points` in params.yaml."
            )
        clusters = KMeans(len(inducing), n_init=3, random_state=0).fit(features.cpu().numpy())
        inducing.copy_(torch.from_numpy(clusters.cluster_centers_))
        scale = torch.pdist(features).mean().clamp(min=1e-3)
        if wide:
            scale = scale.maximum(features.norm(dim=1).mean())
            self.gp.variational_strategy._variational_distribution.mean_init_std = 1.0
        self.gp.kernel.base_kernel.lengthscale = scale
        # gpytorch draws the mean in its first pass, which must come before several processes are
        # given the same weights.
        self(features[:2])


class VariationalGPHead(Part):
    settings: Settings
    not_for_onnx = wording("is the head of due, and needs solvers that ONNX lacks")

    def head(self, width: int, classes: int) -> nn.Module:
        self._head = VariationalHead(width, classes, self.settings.inducing_points or classes)
        return self._head

    @torch.no_grad()
    def before_training(self, model: Classifier, train: BatchSource) -> None:
        self._train_size = train.size
        # In training mode, since batch norm has no running statistics yet.
        model.train()
        plain = Recipe(epochs=1, batch_size=STARTING_BATCH_SIZE)
        batches = islice(train.shuffled(plain, torch.default_generator), STARTING_BATCHES)
        features = torch.cat([model.backbone(batch.inputs) for batch in batches])
        transformer = any(isinstance(layer, nn.LayerNorm) for layer in model.backbone.modules())
        self._head.start_from(features, wide=transformer)

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        noise = torch.randn(TRAINING_DRAWS, *logits.shape, device=logits.device)
        draws = (logits + self._head.spread * noise).flatten(0, 1)
        misfit = cross_entropy(draws, torch.cat([batch.targets] * TRAINING_DRAWS))
        divergence: Tensor = self._head.gp.variational_strategy.kl_divergence().sum()
        return misfit + divergence / self._train_size

    def predict(self, model: Classifier, inputs: Any, settings: PredictSettings) -> Output:
        mean = model(inputs)
        # Every input gets the same draws, so none depends on its place in a batch. They come in
        # opposite pairs, so that they favour no class.
        generator = torch.Generator().manual_seed(0)
        half = torch.randn(settings.samples // 2, 1, mean.shape[1], generator=generator)
        noise = torch.cat([half, -half, torch.zeros(settings.samples % 2, 1, mean.shape[1])])
        return pool_passes(mean + self._head.spread * noise.to(mean.device))
