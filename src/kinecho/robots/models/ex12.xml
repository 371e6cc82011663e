<!-- GEX EX12 exoskeleton glove. Names, origins, axes, ranges and masses are the figures in libgex (MIT).
     The shapes are approximate, and our own. -->
<mujoco model="ex12">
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
      <inertial pos="0.01 0.0397 -0.0212" mass="0.1049" diaginertia="4.4e-05 4.48e-05 5.65e-05"/>
      <geom class="palm" pos="0 0.04 -0.025" size="0.035 0.045 0.006"/>
      <body name="Link1" pos="0.075139 -0.006364 0.0048" euler="-1.5707963 0 -0.7853982">
        <joint name="joint1" axis="0 0 1" range="-0.5236 1.5708" actuatorfrcrange="-10 10"/>
        <inertial pos="-0.0001 -0.0188 0.0388" mass="0.0229" diaginertia="3.68e-06 3.1e-06 1.88e-06"/>
        <geom fromto="0 0 0 0 -0.0192 0.0555" size="0.005"/>
        <body name="Link2" pos="0 -0.0192 0.0555" euler="-1.6372308 -1.5707963 0.0664345">
          <joint name="joint2" axis="0 0 -1" range="-1.5708 1.5708" actuatorfrcrange="-10 10"/>
          <inertial pos="0.0621 0 -0.0002" mass="0.02421" diaginertia="2.38e-06 6.6e-06 5.52e-06"/>
          <geom fromto="0 0 0 0.085 0 0" size="0.005"/>
          <body name="Link3" pos="0.085 0 0" euler="0 0 0.7137242">
            <joint name="joint3" axis="0 0 -1" range="-3.14156 3.14156" actuatorfrcrange="-10 10"/>
            <inertial pos="-0.0593 -0.0071 -0.0024" mass="0.0221" diaginertia="2.69e-06 4.2e-06 4.12e-06"/>
            <geom fromto="0 0 0 -0.0728 0 0" size="0.005"/>
            <body name="Link4" pos="-0.072758 0 0" euler="0 0 -2.2845206">
              <joint name="joint4" axis="0 0 -1" range="-3.14 3.14" actuatorfrcrange="-10 10"/>
              <inertial pos="0.0187 0 0.0052" mass="0.003444" diaginertia="3.31e-07 5.66e-07 3.93e-07"/>
              <geom class="pad" fromto="0 0 0 0.0375 0 0" size="0.005"/>
              <body name="Link13" pos="0.0405 0 0" euler="1.5708 0 0.7854">
                <inertial pos="0 0 0" mass="0.001767" diaginertia="3.98e-08 3.98e-08 3.98e-08"/>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="Link5" pos="0.0175 0.081459 -0.034" euler="0 0 1.5708">
        <joint name="joint5" axis="0 0 -1" range="-1 1" actuatorfrcrange="-10 10"/>
        <inertial pos="-0.0069 -0.0002 0.0119" mass="0.01788" diaginertia="1.57e-06 2.38e-06 2.84e-06"/>
        <geom fromto="0 0 0 0 0 0.013" size="0.005"/>
        <body name="Link6" pos="0 0 0.013" euler="-1.5707963 0.9157574 0">
          <joint name="joint6" axis="0 0 -1" range="-0.7854 1.5708" actuatorfrcrange="-10 10"/>
          <inertial pos="0.0638 0 -0.0019" mass="0.01938" diaginertia="1.7e-06 3.99e-06 3.45e-06"/>
          <geom fromto="0 0 0 0.078 0 0" size="0.005"/>
          <body name="Link7" pos="0.078 0 0" euler="0 0 -1.7698091">
            <joint name="joint7" axis="0 0 -1" range="-1.5708 1.5708" actuatorfrcrange="-10 10"/>
            <inertial pos="0.059 0.0072 -0.0024" mass="0.02152" diaginertia="2.57e-06 4.07e-06 4.08e-06"/>
            <geom fromto="0 0 0 0.0728 0 0" size="0.005"/>
            <body name="Link8" pos="0.072758 0 0" euler="3.1415927 0 -0.7167446">
              <joint name="joint8" axis="0 0 1" range="-1.5708 1.5708" actuatorfrcrange="-10 10"/>
              <inertial pos="0.0187 0 0.0052" mass="0.003444" diaginertia="3.31e-07 5.66e-07 3.93e-07"/>
              <geom class="pad" fromto="0 0 0 0.0375 0 0" size="0.005"/>
              <body name="Link14" pos="0.0405 0 0" euler="3.1415927 0 -1.5707963">
                <inertial pos="0 0 0" mass="0.001767" diaginertia="3.98e-08 3.98e-08 3.98e-08"/>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="Link9" pos="-0.0175 0.081459 -0.034" euler="3.1415927 0 1.5707963">
        <joint name="joint9" axis="0 0 1" range="-1 1" actuatorfrcrange="-10 10"/>
        <inertial pos="-0.0069 -0.0002 -0.0119" mass="0.01788" diaginertia="1.57e-06 2.38e-06 2.84e-06"/>
        <geom fromto="0 0 0 0 0 -0.013" size="0.005"/>
        <body name="Link10" pos="0 0 -0.013" euler="1.5707963 -0.9157574 0">
          <joint name="joint10" axis="0 0 -1" range="-0.7854 1.5708" actuatorfrcrange="-10 10"/>
          <inertial pos="0.0638 0 0.0019" mass="0.01938" diaginertia="1.7e-06 3.99e-06 3.45e-06"/>
          <geom fromto="0 0 0 0.078 0 0" size="0.005"/>
          <body name="Link11" pos="0.078 0 0" euler="0 0 -1.7698091">
            <joint name="joint11" axis="0 0 -1" range="-1.5708 1.5708" actuatorfrcrange="-10 10"/>
            <inertial pos="0.059 0.0072 0.0024" mass="0.02152" diaginertia="2.57e-06 4.07e-06 4.08e-06"/>
            <geom fromto="0 0 0 0.0728 0 0" size="0.005"/>
            <body name="Link12" pos="0.072758 0 0" euler="3.1415927 0 -0.7167446">
              <joint name="joint12" axis="0 0 1" range="-1.5708 1.5708" actuatorfrcrange="-10 10"/>
              <inertial pos="0.0187 0 -0.0052" mass="0.003444" diaginertia="3.31e-07 5.66e-07 3.93e-07"/>
              <geom class="pad" fromto="0 0 0 0.0375 0 0" size="0.005"/>
              <body name="Link15" pos="0.0405 0 0" euler="3.1415927 0 -1.5707963">
                <inertial pos="0 0 0" mass="0.001767" diaginertia="3.98e-08 3.98e-08 3.98e-08"/>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <custom>
    <numeric name="max_speed:joint1" data="3.1"/>
    <numeric name="max_speed:joint2" data="3.1"/>
    <numeric name="max_speed:joint3" data="3.1"/>
    <numeric name="max_speed:joint4" data="3.1"/>
    <numeric name="max_speed:joint5" data="3.1"/>
    <numeric name="max_speed:joint6" data="3.1"/>
    <numeric name="max_speed:joint7" data="3.1"/>
    <numeric name="max_speed:joint8" data="3.1"/>
    <numeric name="max_speed:joint9" data="3.1"/>
    <numeric name="max_speed:joint10" data="3.1"/>
    <numeric name="max_speed:joint11" data="3.1"/>
    <numeric name="max_speed:joint12" data="3.1"/>
  </custom>
</mujoco>
