<!-- BrainCo Revo2, right. Names, origins, axes, ranges, speeds and masses are the figures in AgileX's agx_arm_urdf
     (MIT). The shapes are approximate, and our own. x points out of the palm, and z to the fingertips. -->
<mujoco model="revo2-right">
  <compiler angle="radian" eulerseq="XYZ"/>
  <default>
    <geom type="capsule" rgba="0.72 0.74 0.78 1"/>
    <default class="palm">
      <geom type="box"/>
    </default>
    <default class="pad">
      <geom condim="4" friction="1 0.005" rgba="0.16 0.17 0.2 1"/>
    </default>
  </default>
  <worldbody>
    <body name="right_base_link">
      <inertial pos="-0.0052 -0.0034 0.0521" mass="0.238" diaginertia="2.11e-05 1.45e-05 8e-06"/>
      <geom class="palm" pos="-0.004 0 0.052" size="0.014 0.037 0.03"/>
      <geom class="palm" pos="-0.003 0 0.012" size="0.017 0.026 0.012"/>
      <body name="right_thumb_metacarpal_link" pos="0.005619 0.019867 0.027825" euler="0 0 -0.16787">
        <joint name="right_thumb_metacarpal_joint" axis="0 0 -1" range="0 1.57" actuatorfrcrange="-0.5 0.5"/>
        <inertial pos="0 0.0071 -0.0042" mass="0.01" diaginertia="1.59e-07 1.61e-07 5.14e-08"/>
        <geom fromto="0 0 0 0 0.0142 0" size="0.011"/>
        <body name="right_thumb_proximal_link" pos="0 0.014227 0" euler="0.17488 0.23736 0.16787">
          <joint name="right_thumb_proximal_joint" axis="1 0 0" range="0 1.03" actuatorfrcrange="-1.1 1.1"/>
          <inertial pos="0 0.0277 -0.002" mass="0.05" diaginertia="2.4e-06 5.12e-07 2.56e-06"/>
          <geom fromto="0 0 0 0 0.052 0" size="0.01"/>
          <body name="right_thumb_distal_link" pos="0 0.052 0">
            <joint name="right_thumb_distal_joint" axis="1 0 0" range="0 1.03" actuatorfrcrange="-1.1 1.1"/>
            <inertial pos="0 0.0118 0" mass="0.01" diaginertia="1.68e-07 1.15e-07 2.2e-07"/>
            <geom class="pad" fromto="0 0 0 0 0.022 -0.0015" size="0.009"/>
            <body name="right_thumb_tip_link" pos="0 0.026529 -0.001773" euler="-0.0667505 0 0"/>
            <body name="right_thumb_touch_link" pos="0 0.013793 0.007677" euler="-0.0667505 0 0">
              <inertial pos="0 -0.0015 -0.0078" mass="0.002" diaginertia="1.68e-07 1.14e-07 2.21e-07"/>
            </body>
          </body>
        </body>
      </body>
      <body name="right_index_proximal_link" pos="-0.002118 0.029568 0.080876" euler="-0.11819 0.14743 -0.17422">
        <joint name="right_index_proximal_joint" axis="0 1 0" range="0 1.41" actuatorfrcrange="-2 2"/>
        <inertial pos="-0.0022 0 0.0176" mass="0.009" diaginertia="2.52e-07 2.36e-07 9.3e-08"/>
        <geom fromto="0 0 0 0 0 0.032" size="0.008"/>
        <body name="right_index_distal_link" pos="0 0 0.032">
          <joint name="right_index_distal_joint" axis="0 1 0" range="0 1.63" actuatorfrcrange="-2 2"/>
          <inertial pos="0.0033 0 0.0142" mass="0.009" diaginertia="3.4e-07 3.62e-07 9.1e-08"/>
          <geom class="pad" fromto="0 0 0 0.01 0 0.0322" size="0.0075"/>
          <body name="right_index_tip_link" pos="0.011097 0 0.035739" euler="0 0.4756 0"/>
          <body name="right_index_touch_link" pos="0.014497 0 0.023303" euler="1.7145 0.4756 0">
            <inertial pos="-0.003 0.0025 -0.0004" mass="0.002" diaginertia="6.78e-09 3.24e-09 5.37e-09"/>
          </body>
        </body>
      </body>
      <body name="right_middle_proximal_link" pos="-0.004577 0.010051 0.084993" euler="-0.039468 0.1483 -0.057975">
        <joint name="right_middle_proximal_joint" axis="0 1 0" range="0 1.41" actuatorfrcrange="-2 2"/>
        <inertial pos="-0.0022 0 0.0203" mass="0.009" diaginertia="3.67e-07 3.53e-07 1.12e-07"/>
        <geom fromto="0 0 0 0 0 0.037" size="0.008"/>
        <body name="right_middle_distal_link" pos="0 0 0.037">
          <joint name="right_middle_distal_joint" axis="0 1 0" range="0 1.63" actuatorfrcrange="-2 2"/>
          <inertial pos="0.004 0 0.0165" mass="0.009" diaginertia="5.13e-07 5.5e-07 1.24e-07"/>
          <geom class="pad" fromto="0 0 0 0.0114 0 0.0369" size="0.0075"/>
          <body name="right_middle_tip_link" pos="0.012558 0 0.040442" euler="0 0.4756 0"/>
          <body name="right_middle_touch_link" pos="0.015976 0 0.026589" euler="0 0.4756022 0">
            <inertial pos="-0.0032 0 0.003" mass="0.002" diaginertia="1e-08 8.23e-09 4.41e-09"/>
          </body>
        </body>
      </body>
      <body name="right_ring_proximal_link" pos="-0.004671 -0.010037 0.083982" euler="0.039462 0.14721 0.057932">
        <joint name="right_ring_proximal_joint" axis="0 1 0" range="0 1.41" actuatorfrcrange="-2 2"/>
        <inertial pos="-0.0023 0 0.0192" mass="0.009" diaginertia="3.14e-07 2.98e-07 1.02e-07"/>
        <geom fromto="0 0 0 0 0 0.035" size="0.008"/>
        <body name="right_ring_distal_link" pos="0 0 0.035">
          <joint name="right_ring_distal_joint" axis="0 1 0" range="0 1.63" actuatorfrcrange="-2 2"/>
          <inertial pos="0.0038 0 0.016" mass="0.009" diaginertia="4.72e-07 5.06e-07 1.16e-07"/>
          <geom class="pad" fromto="0 0 0 0.0112 0 0.0359" size="0.0075"/>
          <body name="right_ring_tip_link" pos="0.012266 0 0.039501" euler="0 0.4756 0"/>
          <body name="right_ring_touch_link" pos="0.015439 0 0.026056" euler="0 0.4756022 0">
            <inertial pos="-0.003 0 0.003" mass="0.002" diaginertia="8.2e-09 6.64e-09 3.62e-09"/>
          </body>
        </body>
      </body>
      <body name="right_pinky_proximal_link" pos="-0.002357 -0.029366 0.078694" euler="0.11815 0.14491 0.17392">
        <joint name="right_pinky_proximal_joint" axis="0 1 0" range="0 1.41" actuatorfrcrange="-2 2"/>
        <inertial pos="-0.0021 0 0.0161" mass="0.009" diaginertia="1.98e-07 1.82e-07 8.22e-08"/>
        <geom fromto="0 0 0 0 0 0.029" size="0.008"/>
        <body name="right_pinky_distal_link" pos="0 0 0.029">
          <joint name="right_pinky_distal_joint" axis="0 1 0" range="0 1.63" actuatorfrcrange="-2 2"/>
          <inertial pos="0.0031 0 0.013" mass="0.009" diaginertia="2.7e-07 2.85e-07 7.91e-08"/>
          <geom class="pad" fromto="0 0 0 0.0091 0 0.0293" size="0.0075"/>
          <body name="right_pinky_tip_link" pos="0.010221 0 0.032918" euler="0 0.4756 0"/>
          <body name="right_pinky_touch_link" pos="0.01401 0 0.021124" euler="0 0.4756 0">
            <inertial pos="-0.0029 0 0.0017" mass="0.002" diaginertia="6.92e-09 5.34e-09 3.28e-09"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <equality>
    <joint joint1="right_thumb_distal_joint" joint2="right_thumb_proximal_joint" polycoef="0 1 0 0 0"/>
    <joint joint1="right_index_distal_joint" joint2="right_index_proximal_joint" polycoef="0 1.155 0 0 0"/>
    <joint joint1="right_middle_distal_joint" joint2="right_middle_proximal_joint" polycoef="0 1.155 0 0 0"/>
    <joint joint1="right_ring_distal_joint" joint2="right_ring_proximal_joint" polycoef="0 1.155 0 0 0"/>
    <joint joint1="right_pinky_distal_joint" joint2="right_pinky_proximal_joint" polycoef="0 1.155 0 0 0"/>
  </equality>
  <custom>
    <numeric name="max_speed:right_thumb_metacarpal_joint" data="2.6175"/>
    <numeric name="max_speed:right_thumb_proximal_joint" data="2.5303"/>
    <numeric name="max_speed:right_index_proximal_joint" data="2.2685"/>
    <numeric name="max_speed:right_middle_proximal_joint" data="2.2685"/>
    <numeric name="max_speed:right_ring_proximal_joint" data="2.2685"/>
    <numeric name="max_speed:right_pinky_proximal_joint" data="2.2685"/>
  </custom>
</mujoco>
