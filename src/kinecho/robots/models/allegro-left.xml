<!-- Wonik Allegro Hand, left. Names, origins, axes, ranges and masses are the figures in dex-urdf (MIT; SimLab, BSD).
     The shapes are approximate, and our own. -->
<mujoco model="allegro-left">
  <compiler angle="radian" eulerseq="XYZ"/>
  <default>
    <geom type="capsule" rgba="0.72 0.74 0.78 1"/>
    <default class="palm">
      <geom type="box" mass="0" rgba="0.45 0.48 0.54 1"/>
    </default>
    <default class="pad">
      <geom condim="4" friction="1 0.005" rgba="0.16 0.17 0.2 1"/>
    </default>
  </default>
  <worldbody>
    <body name="base_link">
      <inertial pos="0 0 0" mass="0.4154" diaginertia="0.0001 0.0001 0.0001"/>
      <geom class="palm" pos="-0.009 0 -0.047" size="0.019 0.056 0.047"/>
      <body name="palm" pos="0 0 -0.065">
        <body name="wrist" pos="0 0 -0.03"/>
      </body>
      <body name="link_0.0" pos="0 0.0435 -0.001542" euler="-0.0872665 0 0">
        <joint name="joint_0.0" axis="0 0 1" range="-0.47 0.47" actuatorfrcrange="-10 10"/>
        <inertial pos="0 0 0" mass="0.0119" diaginertia="1.02e-06 6.48e-07 1.02e-06"/>
        <geom fromto="0 0 0 0 0 0.0164" size="0.012"/>
        <body name="link_1.0" pos="0 0 0.0164">
          <joint name="joint_1.0" axis="0 1 0" range="-0.196 1.61" actuatorfrcrange="-10 10"/>
          <inertial pos="0 0 0" mass="0.065" diaginertia="7.96e-05 2.47e-05 7.96e-05"/>
          <geom fromto="0 0 0 0 0 0.054" size="0.012"/>
          <body name="link_2.0" pos="0 0 0.054">
            <joint name="joint_2.0" axis="0 1 0" range="-0.174 1.709" actuatorfrcrange="-10 10"/>
            <inertial pos="0 0 0" mass="0.0355" diaginertia="2.64e-05 1.35e-05 2.64e-05"/>
            <geom fromto="0 0 0 0 0 0.0384" size="0.012"/>
            <body name="link_3.0" pos="0 0 0.0384">
              <joint name="joint_3.0" axis="0 1 0" range="-0.227 1.618" actuatorfrcrange="-10 10"/>
              <inertial pos="0 0 0.0134" mass="0.02" diaginertia="1e-05 2e-05 2e-05"/>
              <geom class="pad" fromto="0 0 0 0 0 0.0315" size="0.0125"/>
              <body name="link_3.0_tip" pos="0 0 0.0387">
                <inertial pos="0 0 0" mass="0.0168" diaginertia="9.68e-07 9.68e-07 9.68e-07"/>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="link_4.0" pos="0 0 0.0007">
        <joint name="joint_4.0" axis="0 0 1" range="-0.47 0.47" actuatorfrcrange="-10 10"/>
        <inertial pos="0 0 0" mass="0.005" diaginertia="5.15e-05 5.15e-05 6.12e-05"/>
        <geom fromto="0 0 0 0 0 0.0164" size="0.012"/>
        <body name="link_5.0" pos="0 0 0.0164">
          <joint name="joint_5.0" axis="0 1 0" range="-0.196 1.61" actuatorfrcrange="-10 10"/>
          <inertial pos="0 0 0" mass="0.065" diaginertia="7.96e-05 2.47e-05 7.96e-05"/>
          <geom fromto="0 0 0 0 0 0.054" size="0.012"/>
          <body name="link_6.0" pos="0 0 0.054">
            <joint name="joint_6.0" axis="0 1 0" range="-0.174 1.709" actuatorfrcrange="-10 10"/>
            <inertial pos="0 0 0" mass="0.0355" diaginertia="2.64e-05 1.35e-05 2.64e-05"/>
            <geom fromto="0 0 0 0 0 0.0384" size="0.012"/>
            <body name="link_7.0" pos="0 0 0.0384">
              <joint name="joint_7.0" axis="0 1 0" range="-0.227 1.618" actuatorfrcrange="-10 10"/>
              <inertial pos="0 0 0" mass="0.0388" diaginertia="3.29e-05 1.47e-05 3.29e-05"/>
              <geom class="pad" fromto="0 0 0 0 0 0.0315" size="0.0125"/>
              <body name="link_7.0_tip" pos="0 0 0.0387">
                <inertial pos="0 0 0" mass="0.0096" diaginertia="4.7e-06 3.65e-06 4.7e-06"/>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="link_8.0" pos="0 -0.0435 -0.001542" euler="0.0872665 0 0">
        <joint name="joint_8.0" axis="0 0 1" range="-0.47 0.47" actuatorfrcrange="-10 10"/>
        <inertial pos="0 0 0" mass="0.005" diaginertia="5.15e-05 5.15e-05 6.12e-05"/>
        <geom fromto="0 0 0 0 0 0.0164" size="0.012"/>
        <body name="link_9.0" pos="0 0 0.0164">
          <joint name="joint_9.0" axis="0 1 0" range="-0.196 1.61" actuatorfrcrange="-10 10"/>
          <inertial pos="0 0 0" mass="0.065" diaginertia="7.96e-05 2.47e-05 7.96e-05"/>
          <geom fromto="0 0 0 0 0 0.054" size="0.012"/>
          <body name="link_10.0" pos="0 0 0.054">
            <joint name="joint_10.0" axis="0 1 0" range="-0.174 1.709" actuatorfrcrange="-10 10"/>
            <inertial pos="0 0 0" mass="0.0355" diaginertia="2.64e-05 1.35e-05 2.64e-05"/>
            <geom fromto="0 0 0 0 0 0.0384" size="0.012"/>
            <body name="link_11.0" pos="0 0 0.0384">
              <joint name="joint_11.0" axis="0 1 0" range="-0.227 1.618" actuatorfrcrange="-10 10"/>
              <inertial pos="0 0 0" mass="0.0096" diaginertia="4.7e-06 3.65e-06 4.7e-06"/>
              <geom class="pad" fromto="0 0 0 0 0 0.0315" size="0.0125"/>
              <body name="link_11.0_tip" pos="0 0 0.0387">
                <inertial pos="0 0 0" mass="0.0168" diaginertia="9.68e-07 9.68e-07 9.68e-07"/>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="link_12.0" pos="-0.0182 -0.019333 -0.045987" euler="0 -1.6580628 1.5707963">
        <joint name="joint_12.0" axis="1 0 0" range="0.263 1.396" actuatorfrcrange="-10 10"/>
        <inertial pos="0 0 0" mass="0.0176" diaginertia="1.89e-05 1.43e-05 1.89e-05"/>
        <geom fromto="0 0 0 -0.027 0.005 0.0399" size="0.012"/>
        <body name="link_13.0" pos="-0.027 0.005 0.0399">
          <joint name="joint_13.0" axis="0 0 -1" range="-0.105 1.163" actuatorfrcrange="-10 10"/>
          <inertial pos="0 0 0" mass="0.0119" diaginertia="4.24e-06 4.52e-06 4.24e-06"/>
          <geom fromto="0 0 0 0 0 0.0177" size="0.012"/>
          <body name="link_14.0" pos="0 0 0.0177">
            <joint name="joint_14.0" axis="0 1 0" range="-0.189 1.644" actuatorfrcrange="-10 10"/>
            <inertial pos="0 0 0" mass="0.038" diaginertia="4.3e-05 1.44e-05 4.3e-05"/>
            <geom fromto="0 0 0 0 0 0.0514" size="0.012"/>
            <body name="link_15.0" pos="0 0 0.0514">
              <joint name="joint_15.0" axis="0 1 0" range="-0.162 1.719" actuatorfrcrange="-10 10"/>
              <inertial pos="0 0 0" mass="0.0388" diaginertia="3.29e-05 1.47e-05 3.29e-05"/>
              <geom class="pad" fromto="0 0 0 0 0 0.0471" size="0.0125"/>
              <body name="link_15.0_tip" pos="0 0 0.0543">
                <inertial pos="0 0 0" mass="0.0168" diaginertia="9.68e-07 9.68e-07 9.68e-07"/>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <custom>
    <numeric name="max_speed:joint_0.0" data="3.14"/>
    <numeric name="max_speed:joint_1.0" data="3.14"/>
    <numeric name="max_speed:joint_2.0" data="3.14"/>
    <numeric name="max_speed:joint_3.0" data="3.14"/>
    <numeric name="max_speed:joint_4.0" data="3.14"/>
    <numeric name="max_speed:joint_5.0" data="3.14"/>
    <numeric name="max_speed:joint_6.0" data="3.14"/>
    <numeric name="max_speed:joint_7.0" data="3.14"/>
    <numeric name="max_speed:joint_8.0" data="3.14"/>
    <numeric name="max_speed:joint_9.0" data="3.14"/>
    <numeric name="max_speed:joint_10.0" data="3.14"/>
    <numeric name="max_speed:joint_11.0" data="3.14"/>
    <numeric name="max_speed:joint_12.0" data="3.14"/>
    <numeric name="max_speed:joint_13.0" data="3.14"/>
    <numeric name="max_speed:joint_14.0" data="3.14"/>
    <numeric name="max_speed:joint_15.0" data="3.14"/>
  </custom>
</mujoco>
