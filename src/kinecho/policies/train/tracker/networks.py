"""The teacher's and the student's networks, as policies for Stable-Baselines3.

The teacher's actor and critic read the whole of an observation. The student's observation is its own inputs, then the
teacher's, which only its critic reads, and then the teacher's action.
"""

from itertools import pairwise
from typing import Any

import torch
from stable_baselines3.common.policies import ActorCriticPolicy

_UNITS = (128, 128)
_STUDENT_UNITS = (256, 128)
"""The student has no mirror to halve its work, and must also guess what it cannot sense."""


class _Trunks(torch.nn.Module):  # type: ignore[misc]
    """The hidden layers of an actor and of a critic, each on its own columns."""

    latent_dim_pi = latent_dim_vf = _UNITS[-1]

    def __init__(self, actor_columns: slice, critic_columns: slice, actor_units: tuple[int, ...]) -> None:
        super().__init__()
        self._actor_columns = actor_columns
        self._critic_columns = critic_columns
        self.actor = _layers(actor_columns.stop - actor_columns.start, actor_units)
        self.critic = _layers(critic_columns.stop - critic_columns.start, _UNITS)

    def forward(self, observations: Any) -> tuple[Any, Any]:
        return self.forward_actor(observations), self.forward_critic(observations)

    def forward_actor(self, observations: Any) -> Any:
        return self.actor(observations[:, self._actor_columns])

    def forward_critic(self, observations: Any) -> Any:
        return self.critic(observations[:, self._critic_columns])


def _layers(inputs: int, units: tuple[int, ...]) -> Any:
    sizes = pairwise((inputs, *units))
    return torch.nn.Sequential(*(part for size in sizes for part in (torch.nn.Linear(*size), torch.nn.ELU())))


class Policy(ActorCriticPolicy):  # type: ignore[misc]
    """An actor and a critic. The noise by which it explores is set from outside, and not learned."""

    actor_units = _UNITS

    def __init__(self, *spaces: Any, actor_columns: slice, critic_columns: slice, **options: Any) -> None:
        self._columns = actor_columns, critic_columns
        super().__init__(*spaces, optimizer_kwargs={"eps": 1e-5, "fused": True}, **options)
        self.log_std.requires_grad_(False)

    def _build_mlp_extractor(self) -> None:
        self.mlp_extractor = _Trunks(*self._columns, self.actor_units)

    def mean_action(self, observations: Any) -> Any:
        """Return the actions without noise."""
        return self.action_net(self.mlp_extractor.forward_actor(observations))

    def actor_layers(self) -> list[tuple[Any, Any]]:
        """Return each layer's weights and biases, as numpy's arrays. There is an ELU after all but the last."""
        linear = [*self.mlp_extractor.actor[::2], self.action_net]
        return [(layer.weight.detach().numpy(), layer.bias.detach().numpy()) for layer in linear]


class StudentPolicy(Policy):
    """It gives PPO its likeness to the teacher in place of its entropy, so that `ent_coef` weighs imitation."""

    actor_units = _STUDENT_UNITS

    def evaluate_actions(self, obs: Any, actions: Any) -> tuple[Any, Any, Any]:
        values, log_probabilities, _ = super().evaluate_actions(obs, actions)
        own = self.action_dist.distribution
        gaps = (own.mean - obs[:, -actions.shape[1] :]) / own.stddev
        divergence = 0.5 * gaps.square().sum(dim=1)  # KL, between Gaussians of one width.
        return values, log_probabilities, -divergence
