"""The half of `_mjlab.py` that runs in mjlab's environment: train, export, and record the policy at work there."""

import sys
from dataclasses import asdict
from pathlib import Path

import mjlab.tasks  # noqa: F401  It registers the tasks.
import numpy as np
import torch
from mjlab.envs import ManagerBasedRlEnv
from mjlab.envs.mdp import projected_gravity
from mjlab.managers.observation_manager import ObservationTermCfg
from mjlab.rl import RslRlVecEnvWrapper
from mjlab.scripts import train
from mjlab.tasks.registry import load_runner_cls

TASK = "Mjlab-Tracking-Flat-Unitree-G1"
ENVIRONMENTS, ITERATIONS, STEPS = 8, 3, 200


def as_it_comes(motion, folder):
    """Train by the command line that the guide gives."""
    options = f"--env.scene.num-envs {ENVIRONMENTS} --agent.max-iterations {ITERATIONS} --gpu-ids None"
    local = "--agent.logger tensorboard --agent.upload-model False"
    files = ["--env.commands.motion.motion-file", str(motion), "--log-root", str(folder)]
    sys.argv = ["train", TASK, *files, *options.split(), *local.split()]
    train.main()
    return configured(motion, folder)


def with_histories(motion, folder):
    """Train with all that the metadata can describe: histories, scales, a clip, and terms added, dropped and moved."""

    def changed():
        cfg = configured(motion, folder)
        terms = cfg.env.observations["actor"].terms
        del terms["motion_anchor_pos_b"]
        terms["projected_gravity"] = ObservationTermCfg(func=projected_gravity, history_length=2)
        terms["command"] = terms.pop("command")
        terms["base_lin_vel"].scale = (2.0, 1.0, 0.5)
        terms["joint_vel"].clip = (-1.0, 2.0)
        terms["joint_vel"].scale = 0.05
        terms["joint_vel"].history_length = 5
        terms["actions"].history_length = 3
        cfg.env.actions["joint_pos"].scale = 0.25
        return cfg

    train.launch_training(TASK, changed())
    return changed()


def configured(motion, folder):
    stock = train.TrainConfig.from_task(TASK)
    cfg = train.TrainConfig(env=stock.env, agent=stock.agent, log_root=str(folder), gpu_ids=None)
    cfg.env.commands["motion"].motion_file = str(motion)
    cfg.env.scene.num_envs = ENVIRONMENTS
    cfg.agent.max_iterations = ITERATIONS
    cfg.agent.logger = "tensorboard"
    cfg.agent.upload_model = False
    return cfg


def record(cfg, folder):
    """Run the checkpoint in torch, from random moments and with pushes, but with no noise or bias on its sensors."""
    cfg.env.scene.num_envs = 1
    cfg.env.seed = 1
    cfg.env.observations["actor"].enable_corruption = False
    del cfg.env.events["encoder_bias"]
    env = ManagerBasedRlEnv(cfg.env, device="cpu")
    wrapped = RslRlVecEnvWrapper(env)
    runner = load_runner_cls(TASK)(wrapped, asdict(cfg.agent), device="cpu")
    runner.load(str(next(folder.rglob(f"model_{ITERATIONS - 1}.pt"))))
    policy = runner.get_inference_policy(device="cpu")
    robot, model, command = env.scene["robot"], env.sim.mj_model, env.command_manager.get_term("motion")
    action_term = env.action_manager.get_term("joint_pos")
    observation, rows = wrapped.get_observations(), []
    for _ in range(STEPS):
        with torch.no_grad():
            action = policy(observation)
        row = {
            "qpos": env.sim.data.qpos,
            "qvel": env.sim.data.qvel,
            "origin": env.scene.env_origins,
            "frame": command.time_steps,
            "is_first": env.episode_length_buf == 0,
            "observation": observation["actor"],
            "action": action,
            "target": action * action_term.scale + action_term.offset,
        }
        rows.append({key: values[0].numpy().copy() for key, values in row.items()})
        observation, *_ = wrapped.step(action)
    servos = np.argsort(model.actuator_trnid[:, 0])
    np.savez(
        folder / "record.npz",
        joints=robot.joint_names,
        driven=action_term.target_names,
        kp=model.actuator_gainprm[servos, 0],
        kd=-model.actuator_biasprm[servos, 2],
        max_torque=model.actuator_forcerange[servos, 1],
        **{key: [row[key] for row in rows] for key in rows[0]},
    )


if __name__ == "__main__":
    motion, root = map(Path, sys.argv[1:])
    for trained in (as_it_comes, with_histories):
        record(trained(motion, root / trained.__name__), root / trained.__name__)
