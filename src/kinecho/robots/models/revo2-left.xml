<!-- BrainCo Revo2, left. Names, origins, axes, ranges, speeds and masses are the figures in AgileX's agx_arm_urdf
     (MIT). The shapes are approximate, and our own. x points out of the palm, and z to the fingertips. -->
<mujoco model="revo2-left">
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
    <body name="left_base_link">
      <inertial pos="-0.0053 0.0034 0.0521" mass="0.238" diaginertia="2.11e-05 1.45e-05 8e-06"/>
      <geom class="palm" pos="-0.004 0 0.052" size="0.014 0.037 0.03"/>
      <geom class="palm" pos="-0.003 0 0.012" size="0.017 0.026 0.012"/>
      <body name="left_thumb_metacarpal_link" pos="0.0045 -0.019 0.027825" euler="0 0 0.16787">
        <joint name="left_thumb_metacarpal_joint" axis="0 0 1" range="0 1.57" actuatorfrcrange="-0.5 0.5"/>
        <inertial pos="0 -0.0071 -0.0042" mass="0.01" diaginertia="1.59e-07 1.61e-07 5.14e-08"/>
        <geom fromto="0 0 0 0 -0.0142 0" size="0.011"/>
        <body name="left_thumb_proximal_link" pos="0 -0.014227 0" euler="-0.17488 0.23736 -0.16787">
          <joint name="left_thumb_proximal_joint" axis="-1 0 0" range="0 1.03" actuatorfrcrange="-1.1 1.1"/>
          <inertial pos="0 -0.0277 -0.002" mass="0.05" diaginertia="2.4e-06 5.12e-07 2.56e-06"/>
          <geom fromto="0 0 0 0 -0.052 0" size="0.01"/>
          <body name="left_thumb_distal_link" pos="0 -0.052 0">
            <joint name="left_thumb_distal_joint" axis="-1 0 0" range="0 1.03" actuatorfrcrange="-1.1 1.1"/>
            <inertial pos="0 -0.0118 0" mass="0.01" diaginertia="1.68e-07 1.15e-07 2.2e-07"/>
            <geom class="pad" fromto="0 0 0 0 -0.022 -0.0015" size="0.009"/>
            <body name="left_thumb_tip_link" pos="0 -0.026529 -0.001773" euler="0.06675 0 0"/>
            <body name="left_thumb_touch_link" pos="0 -0.013836 0.007669" euler="0.17488 0 0">
              <inertial pos="0 0.0007 -0.0079" mass="0.002" diaginertia="1.68e-07 1.14e-07 2.21e-07"/>
            </body>
          </body>
        </body>
      </body>
      <body name="left_index_proximal_link" pos="-0.002135 -0.029578 0.080876" euler="0.11819 0.14743 0.17422">
        <joint name="left_index_proximal_joint" axis="0 1 0" range="0 1.41" actuatorfrcrange="-2 2"/>
        <inertial pos="-0.0022 0 0.0176" mass="0.009" diaginertia="2.52e-07 2.36e-07 9.3e-08"/>
        <geom fromto="0 0 0 0 0 0.032" size="0.008"/>
        <body name="left_index_distal_link" pos="0 0 0.032">
          <joint name="left_index_distal_joint" axis="0 1 0" range="0 1.63" actuatorfrcrange="-2 2"/>
          <inertial pos="0.0033 0 0.0142" mass="0.009" diaginertia="3.4e-07 3.62e-07 9.1e-08"/>
          <geom class="pad" fromto="0 0 0 0.01 0 0.0322" size="0.0075"/>
          <body name="left_index_tip_link" pos="0.011097 0 0.035739" euler="0 0.48723 0"/>
          <body name="left_index_touch_link" pos="0.014497 0 0.023303" euler="0 0.4756 0">
            <inertial pos="-0.003 0 0.0025" mass="0.002" diaginertia="6.78e-09 5.41e-09 3.19e-09"/>
          </body>
        </body>
      </body>
      <body name="left_middle_proximal_link" pos="-0.004594 -0.010061 0.084993" euler="0.039468 0.1483 0.057975">
        <joint name="left_middle_proximal_joint" axis="0 1 0" range="0 1.41" actuatorfrcrange="-2 2"/>
        <inertial pos="-0.0022 0 0.0203" mass="0.009" diaginertia="3.67e-07 3.53e-07 1.12e-07"/>
        <geom fromto="0 0 0 0 0 0.037" size="0.008"/>
        <body name="left_middle_distal_link" pos="0 0 0.037" euler="0 0.12654 0">
          <joint name="left_middle_distal_joint" axis="0 1 0" range="0 1.63" actuatorfrcrange="-2 2"/>
          <inertial pos="0.0019 0 0.0169" mass="0.009" diaginertia="5.41e-07 5.5e-07 9.56e-08"/>
          <geom class="pad" fromto="0 0 0 0.0067 0 0.038" size="0.0075"/>
          <body name="left_middle_tip_link" pos="0.007353 0 0.041703" euler="0 0.34907 0"/>
          <body name="left_middle_touch_link" pos="0.012493 0 0.028393" euler="0 0.34907 0">
            <inertial pos="-0.0032 0 0.003" mass="0.002" diaginertia="1e-08 8.23e-09 4.41e-09"/>
          </body>
        </body>
      </body>
      <body name="left_ring_proximal_link" pos="-0.004688 0.010026 0.083982" euler="-0.039462 0.14721 -0.057932">
        <joint name="left_ring_proximal_joint" axis="0 1 0" range="0 1.41" actuatorfrcrange="-2 2"/>
        <inertial pos="-0.0023 0 0.0192" mass="0.009" diaginertia="3.14e-07 2.98e-07 1.02e-07"/>
        <geom fromto="0 0 0 0 0 0.035" size="0.008"/>
        <body name="left_ring_distal_link" pos="0 0 0.035" euler="0 0.12654 0">
          <joint name="left_ring_distal_joint" axis="0 1 0" range="0 1.63" actuatorfrcrange="-2 2"/>
          <inertial pos="0.0018 0 0.0164" mass="0.009" diaginertia="4.98e-07 5.06e-07 8.96e-08"/>
          <geom class="pad" fromto="0 0 0 0.0065 0 0.037" size="0.0075"/>
          <body name="left_ring_tip_link" pos="0.007182 0 0.040734" euler="0 0.34907 0"/>
          <body name="left_ring_touch_link" pos="0.012028 0 0.027796" euler="0 0.34907 0">
            <inertial pos="-0.003 0 0.003" mass="0.002" diaginertia="8.2e-09 6.64e-09 3.62e-09"/>
          </body>
        </body>
      </body>
      <body name="left_pinky_proximal_link" pos="-0.002373 0.029356 0.078694" euler="-0.11815 0.14491 -0.17392">
        <joint name="left_pinky_proximal_joint" axis="0 1 0" range="0 1.41" actuatorfrcrange="-2 2"/>
        <inertial pos="-0.0021 0 0.0161" mass="0.009" diaginertia="1.98e-07 1.82e-07 8.22e-08"/>
        <geom fromto="0 0 0 0 0 0.029" size="0.008"/>
        <body name="left_pinky_distal_link" pos="0 0 0.029">
          <joint name="left_pinky_distal_joint" axis="0 1 0" range="0 1.63" actuatorfrcrange="-2 2"/>
          <inertial pos="0.0031 0 0.013" mass="0.009" diaginertia="2.7e-07 2.85e-07 7.91e-08"/>
          <geom class="pad" fromto="0 0 0 0.0091 0 0.0293" size="0.0075"/>
          <body name="left_pinky_tip_link" pos="0.010221 0 0.032918" euler="0 0.4756 0"/>
          <body name="left_pinky_touch_link" pos="0.01401 0 0.021124" euler="0 0.4756 0">
            <inertial pos="-0.0029 0 0.0017" mass="0.002" diaginertia="6.92e-09 5.34e-09 3.28e-09"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <equality>
    <joint joint1="left_thumb_distal_joint" joint2="left_thumb_proximal_joint" polycoef="0 1 0 0 0"/>
    <joint joint1="left_index_distal_joint" joint2="left_index_proximal_joint" polycoef="0 1.155 0 0 0"/>
    <joint joint1="left_middle_distal_joint" joint2="left_middle_proximal_joint" polycoef="0 1.155 0 0 0"/>
    <joint joint1="left_ring_distal_joint" joint2="left_ring_proximal_joint" polycoef="0 1.155 0 0 0"/>
    <joint joint1="left_pinky_distal_joint" joint2="left_pinky_proximal_joint" polycoef="0 1.155 0 0 0"/>
  </equality>
  <custom>
    <numeric name="max_speed:left_thumb_metacarpal_joint" data="2.6175"/>
    <numeric name="max_speed:left_thumb_proximal_joint" data="2.5303"/>
    <numeric name="max_speed:left_index_proximal_joint" data="2.2685"/>
    <numeric name="max_speed:left_middle_proximal_joint" data="2.2685"/>
    <numeric name="max_speed:left_ring_proximal_joint" data="2.2685"/>
    <numeric name="max_speed:left_pinky_proximal_joint" data="2.2685"/>
  </custom>
</mujoco>
