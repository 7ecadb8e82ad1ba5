"""torchmil's attention model (Ilse et al. 2018), tuned on held-out bags, as a peer to time.

Importing this needs the optional ``peers``.
"""

from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import torch
from torchmil.models import ABMIL

from miml.utils.types import Array, Bags, Labels

_HELD_OUT = 0.2
_BATCH = 16
_MAX_EPOCHS = 150
_PATIENCE = 30  # epochs without a lower held-out loss


class Setting(NamedTuple):
    """The width of the layer before the attention, and Adam's rate and weight decay."""

    width: int
    rate: float
    decay: float

    def __str__(self) -> str:
        return f"width {self.width}, rate {self.rate:g}, decay {self.decay:g}"


SETTINGS = [
    Setting(32, 3e-3, 1e-5),
    Setting(32, 1e-2, 1e-5),
    Setting(64, 1e-3, 1e-4),
    Setting(64, 3e-3, 1e-4),
]


class Fitted(NamedTuple):
    """A network for each label, the mean instance, and the sum of their held-out losses."""

    networks: list[Any]
    centre: Array
    loss: float

    def decision_function(self, bags: Bags) -> Array:
        """Return the ``(bags, labels)`` log-odds."""
        X, mask = _padded(bags, self.centre)
        with torch.no_grad():
            return np.column_stack([network(X, mask) for network in self.networks])


def fit(bags: Bags, Y: Labels, setting: Setting, seed: int) -> Fitted:
    """Train on most of the bags, and keep each label's best epoch on the others."""
    torch.manual_seed(seed)
    centre = np.vstack(bags).mean(axis=0)
    X, mask = _padded(bags, centre)
    held_out, train = torch.randperm(len(bags)).tensor_split([round(_HELD_OUT * len(bags))])
    fits = [_train(X, mask, torch.tensor(y), train, held_out, setting) for y in Y.T]
    return Fitted([network for network, _ in fits], centre, sum(loss for _, loss in fits))


def _train(X: Any, mask: Any, y: Any, train: Any, held_out: Any, setting: Setting) -> Any:
    """Train one label's network, and return it with its held-out loss."""
    layer = torch.nn.Sequential(torch.nn.Linear(X.shape[2], setting.width), torch.nn.ReLU())
    network = ABMIL((X.shape[2],), att_dim=setting.width // 2, gated=True, feat_ext=layer)
    optimiser = torch.optim.Adam(network.parameters(), setting.rate, weight_decay=setting.decay)

    def loss(rows: Any) -> Any:
        _, losses = network.compute_loss(y[rows], X[rows], mask[rows])
        return sum(losses.values())

    best, least_loss, best_epoch = network, np.inf, 0
    for epoch in range(_MAX_EPOCHS):
        for batch in train[torch.randperm(len(train))].split(_BATCH):
            optimiser.zero_grad()
            loss(batch).backward()
            optimiser.step()
        with torch.no_grad():
            held_out_loss = float(loss(held_out))
        if held_out_loss < least_loss:
            best, least_loss, best_epoch = deepcopy(network), held_out_loss, epoch
        if epoch - best_epoch >= _PATIENCE:
            break
    return best, least_loss


def _padded(bags: Bags, centre: Array) -> tuple[Any, Any]:
    """Return the centred bags as one tensor, and the mask of its real instances."""
    tensors = [torch.tensor(bag - centre, dtype=torch.float32) for bag in bags]
    ones = [torch.ones(len(bag), dtype=torch.bool) for bag in bags]
    pad = torch.nn.utils.rnn.pad_sequence
    return pad(tensors, batch_first=True), pad(ones, batch_first=True)
