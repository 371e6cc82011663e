<!-- GEX GX11, a right hand. Names, origins, axes, ranges and masses are the figures in libgex (MIT).
     The shapes are approximate, and our own. -->
<mujoco model="gx11">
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
      <inertial pos="0.0003 0.0559 -0.0006" mass="0.1608" diaginertia="0.000101 0.000108 0.000188"/>
      <geom class="palm" pos="0 0.047 0" size="0.045 0.047 0.014"/>
      <body name="Link1" pos="0.030901 0.0305 0.005873" euler="1.5707963 0 0">
        <joint name="joint1" axis="0 0 1" range="0 2.1" actuatorfrcrange="-10 10"/>
        <inertial pos="0.0256 0.0002 0.0105" mass="0.02046" diaginertia="1.65e-06 3.14e-06 3.81e-06"/>
        <geom fromto="0 0 0 0.0345 0 0.013" size="0.012"/>
        <body name="Link2" pos="0.0345 0 0.013" euler="-1.5707963 0 0">
          <joint name="joint2" axis="0 0 1" range="-0.25 1.7" actuatorfrcrange="-10 10"/>
          <inertial pos="0.0408 0 0.0002" mass="0.02209" diaginertia="2.25e-06 3.35e-06 2.45e-06"/>
          <geom fromto="0 0 0 0.0555 0 0" size="0.012"/>
          <body name="Link3" pos="0.0555 0 0">
            <joint name="joint3" axis="0 0 1" range="-0.25 1.7" actuatorfrcrange="-10 10"/>
            <inertial pos="0.0041 0 0" mass="0.00125" diaginertia="2.4e-08 4.71e-08 7.01e-08"/>
            <geom class="pad" fromto="0 0 0 0.0498 0.002 0.0001" size="0.0125"/>
            <body name="Link12" pos="0.057019 0.002316 0.000081" euler="0 1.5707963 0">
              <inertial pos="0.0001 -0.0017 -0.0256" mass="0.01642" diaginertia="2.35e-06 3.01e-06 1.31e-06"/>
            </body>
          </body>
        </body>
      </body>
      <body name="Link4" pos="0.029 0.096 0.008065" euler="1.5707963 0 1.5707963">
        <joint name="joint4" axis="0 0 1" range="-0.3 1.6" actuatorfrcrange="-10 10"/>
        <inertial pos="0.0344 -0.0218 0" mass="0.02598" diaginertia="3.94e-06 3.03e-06 4.29e-06"/>
        <geom fromto="0 0 0 0.0515 -0.012 0" size="0.012"/>
        <body name="Link5" pos="0.0515 -0.012 0" euler="-1.5707963 0 0">
          <joint name="joint5" axis="0 0 -1" range="-0.6 0.6" actuatorfrcrange="-10 10"/>
          <inertial pos="-0.0069 -0.0003 0.0119" mass="0.01767" diaginertia="1.47e-06 2.21e-06 2.71e-06"/>
          <geom fromto="0 0 0 0 0 0.013" size="0.012"/>
          <body name="Link6" pos="0 0 0.013" euler="1.5707963 0 0">
            <joint name="joint6" axis="0 0 1" range="-0.506 1.885" actuatorfrcrange="-10 10"/>
            <inertial pos="0.0307 -0.0055 -0.0002" mass="0.02227" diaginertia="3.39e-06 2.15e-06 2.48e-06"/>
            <geom fromto="0 0 0 0.036 0 0" size="0.012"/>
            <body name="Link7" pos="0.036 0 0" euler="3.1415927 0 0">
              <joint name="joint7" axis="0 0 -1" range="-0.366 2.042" actuatorfrcrange="-10 10"/>
              <inertial pos="0.0041 0 0" mass="0.00125" diaginertia="2.4e-08 4.71e-08 7.01e-08"/>
              <geom class="pad" fromto="0 0 0 0.0498 -0.002 -0.0001" size="0.0125"/>
              <body name="Link13" pos="0.057019 -0.002316 -0.000081" euler="0 1.5707963 0">
                <inertial pos="-0.0001 0.0017 -0.0256" mass="0.01642" diaginertia="2.35e-06 3.01e-06 1.31e-06"/>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="Link8" pos="-0.029 0.096 0.008065" euler="1.5707963 0 1.5707963">
        <joint name="joint8" axis="0 0 1" range="-0.314 2.23" actuatorfrcrange="-10 10"/>
        <inertial pos="0.0344 -0.0218 0" mass="0.02598" diaginertia="3.94e-06 3.03e-06 4.29e-06"/>
        <geom fromto="0 0 0 0.0515 -0.012 0" size="0.012"/>
        <body name="Link9" pos="0.0515 -0.012 0" euler="-1.5707963 0 0">
          <joint name="joint9" axis="0 0 -1" range="-0.6 0.6" actuatorfrcrange="-10 10"/>
          <inertial pos="-0.0069 -0.0003 0.0119" mass="0.01767" diaginertia="1.47e-06 2.21e-06 2.71e-06"/>
          <geom fromto="0 0 0 0 0 0.013" size="0.012"/>
          <body name="Link10" pos="0 0 0.013" euler="1.5708 0 0">
            <joint name="joint10" axis="0 0 1" range="-0.506 1.885" actuatorfrcrange="-10 10"/>
            <inertial pos="0.0307 -0.0055 -0.0002" mass="0.02227" diaginertia="3.39e-06 2.15e-06 2.48e-06"/>
            <geom fromto="0 0 0 0.036 0 0" size="0.012"/>
            <body name="Link11" pos="0.036 0 0" euler="-3.1415927 0 0">
              <joint name="joint11" axis="0 0 -1" range="-0.366 2.042" actuatorfrcrange="-10 10"/>
              <inertial pos="0.0041 0 0" mass="0.00125" diaginertia="2.4e-08 4.71e-08 7.01e-08"/>
              <geom class="pad" fromto="0 0 0 0.0498 -0.002 -0.0001" size="0.0125"/>
              <body name="Link14" pos="0.057019 -0.002316 -0.000081" euler="0 1.5708 0">
                <inertial pos="-0.0001 0.0017 -0.0256" mass="0.01642" diaginertia="2.35e-06 3.01e-06 1.31e-06"/>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <custom>
    <numeric name="max_speed:joint1" data="6.2"/>
    <numeric name="max_speed:joint2" data="6.2"/>
    <numeric name="max_speed:joint3" data="6.2"/>
    <numeric name="max_speed:joint4" data="6.2"/>
    <numeric name="max_speed:joint5" data="6.2"/>
    <numeric name="max_speed:joint6" data="6.2"/>
    <numeric name="max_speed:joint7" data="6.2"/>
    <numeric name="max_speed:joint8" data="6.2"/>
    <numeric name="max_speed:joint9" data="6.2"/>
    <numeric name="max_speed:joint10" data="6.2"/>
    <numeric name="max_speed:joint11" data="6.2"/>
  </custom>
</mujoco>
