<!-- LEAP Hand, left. Names, origins, axes, ranges and masses are the figures in dex-urdf and LEAP_Hand_Sim (MIT).
     The shapes are approximate, and our own. -->
<mujoco model="leap-left">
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
    <body name="base">
      <geom class="palm" pos="0.005 0 0.045" size="0.018 0.058 0.045"/>
      <body name="palm_lower_left" pos="0.015 0.055 0.17" euler="0 -1.57079 0">
        <inertial pos="0 0 0" mass="0.235" diaginertia="0.000351 0.000523 0.000257"/>
        <geom fromto="0 0 0 -0.0825 -0.0857 0.0078" size="0.012"/>
        <geom fromto="0 0 0 -0.0825 -0.0403 0.0078" size="0.012"/>
        <geom fromto="0 0 0 -0.0825 0.0051 0.0078" size="0.012"/>
        <geom fromto="0 0 0 -0.1448 -0.09 0.0049" size="0.012"/>
        <body name="mcp_joint" pos="-0.0825 -0.0857 0.0078" euler="1.57079 1.57079 0">
          <joint name="1" axis="0 0 -1" range="-0.314 2.23" actuatorfrcrange="-0.95 0.95"/>
          <inertial pos="0 0 0" mass="0.044" diaginertia="1.15e-05 7.8e-06 1.48e-05"/>
          <geom fromto="0 0 0 -0.0122 0.0381 0.0145" size="0.012"/>
          <body name="pip" pos="-0.0122 0.0381 0.0145" euler="-1.57079 0 1.57079">
            <joint name="0" axis="0 0 -1" range="-1.047 1.047" actuatorfrcrange="-0.95 0.95"/>
            <inertial pos="0 0 0" mass="0.032" diaginertia="4.8e-06 2.86e-06 4.23e-06"/>
            <geom fromto="0 0 0 0.015 0.0143 -0.013" size="0.012"/>
            <body name="dip" pos="0.015 0.0143 -0.013" euler="1.57079 -1.57079 0">
              <joint name="2" axis="0 0 -1" range="-0.506 1.885" actuatorfrcrange="-0.95 0.95"/>
              <inertial pos="0 0 0" mass="0.037" diaginertia="5.54e-06 5.73e-06 6.68e-06"/>
              <geom fromto="0 0 0 0 -0.0361 0.0002" size="0.012"/>
              <body name="fingertip" pos="0 -0.0361 0.0002">
                <joint name="3" axis="0 0 -1" range="-0.366 2.042" actuatorfrcrange="-0.95 0.95"/>
                <inertial pos="0 0 0" mass="0.016" diaginertia="3.37e-06 1.56e-06 2.86e-06"/>
                <geom class="pad" fromto="0 0 0 0 -0.0411 0.0129" size="0.0125"/>
                <body name="index_tip_head" pos="0 -0.048 0.015"/>
              </body>
            </body>
          </body>
        </body>
        <body name="mcp_joint_2" pos="-0.0825 -0.0403 0.0078" euler="1.57079 1.57079 0">
          <joint name="5" axis="0 0 -1" range="-0.314 2.23" actuatorfrcrange="-0.95 0.95"/>
          <inertial pos="0 0 0" mass="0.044" diaginertia="1.15e-05 7.8e-06 1.48e-05"/>
          <geom fromto="0 0 0 -0.0122 0.0381 0.0145" size="0.012"/>
          <body name="pip_2" pos="-0.0122 0.0381 0.0145" euler="-1.57079 0 1.57079">
            <joint name="4" axis="0 0 -1" range="-1.047 1.047" actuatorfrcrange="-0.95 0.95"/>
            <inertial pos="0 0 0" mass="0.032" diaginertia="4.8e-06 2.86e-06 4.23e-06"/>
            <geom fromto="0 0 0 0.015 0.0143 -0.013" size="0.012"/>
            <body name="dip_2" pos="0.015 0.0143 -0.013" euler="1.57079 -1.57079 0">
              <joint name="6" axis="0 0 -1" range="-0.506 1.885" actuatorfrcrange="-0.95 0.95"/>
              <inertial pos="0 0 0" mass="0.037" diaginertia="5.54e-06 5.73e-06 6.68e-06"/>
              <geom fromto="0 0 0 0 -0.0361 0.0002" size="0.012"/>
              <body name="fingertip_2" pos="0 -0.0361 0.0002">
                <joint name="7" axis="0 0 -1" range="-0.366 2.042" actuatorfrcrange="-0.95 0.95"/>
                <inertial pos="0 0 0" mass="0.016" diaginertia="3.37e-06 1.56e-06 2.86e-06"/>
                <geom class="pad" fromto="0 0 0 0 -0.0411 0.0129" size="0.0125"/>
                <body name="middle_tip_head" pos="0 -0.048 0.015"/>
              </body>
            </body>
          </body>
        </body>
        <body name="mcp_joint_3" pos="-0.0825 0.0051 0.0078" euler="1.57079 1.57079 0">
          <joint name="9" axis="0 0 -1" range="-0.314 2.23" actuatorfrcrange="-0.95 0.95"/>
          <inertial pos="0 0 0" mass="0.044" diaginertia="1.15e-05 7.8e-06 1.48e-05"/>
          <geom fromto="0 0 0 -0.0122 0.0381 0.0145" size="0.012"/>
          <body name="pip_3" pos="-0.0122 0.0381 0.0145" euler="-1.57079 0 1.57079">
            <joint name="8" axis="0 0 -1" range="-1.047 1.047" actuatorfrcrange="-0.95 0.95"/>
            <inertial pos="0 0 0" mass="0.032" diaginertia="4.8e-06 2.86e-06 4.23e-06"/>
            <geom fromto="0 0 0 0.015 0.0143 -0.013" size="0.012"/>
            <body name="dip_3" pos="0.015 0.0143 -0.013" euler="1.57079 -1.57079 0">
              <joint name="10" axis="0 0 -1" range="-0.506 1.885" actuatorfrcrange="-0.95 0.95"/>
              <inertial pos="0 0 0" mass="0.037" diaginertia="5.54e-06 5.73e-06 6.68e-06"/>
              <geom fromto="0 0 0 0 -0.0361 0.0002" size="0.012"/>
              <body name="fingertip_3" pos="0 -0.03609 0.0002">
                <joint name="11" axis="0 0 -1" range="-0.366 2.042" actuatorfrcrange="-0.95 0.95"/>
                <inertial pos="0 0 0" mass="0.016" diaginertia="3.37e-06 1.56e-06 2.86e-06"/>
                <geom class="pad" fromto="0 0 0 0 -0.0411 0.0129" size="0.0125"/>
                <body name="ring_tip_head" pos="0 -0.048 0.015"/>
              </body>
            </body>
          </body>
        </body>
        <body name="thumb_left_temp_base" pos="-0.1448 -0.09 0.0049" euler="0 1.57079 0">
          <joint name="12" axis="0 0 -1" range="-2.094 0.349" actuatorfrcrange="-0.95 0.95"/>
          <inertial pos="0 0 0" mass="0.032" diaginertia="4.8e-06 2.86e-06 4.23e-06"/>
          <geom fromto="0 0 0 0 -0.0143 -0.013" size="0.012"/>
          <body name="thumb_pip" pos="0 -0.0143 -0.013" euler="-1.57079 -1.57079 0">
            <joint name="13" axis="0 0 -1" range="-2.443 0.47" actuatorfrcrange="-0.95 0.95"/>
            <inertial pos="0 0 0" mass="0.003" diaginertia="5.93e-07 5.49e-07 2.24e-07"/>
            <geom fromto="0 0 0 0 0.0145 -0.017" size="0.012"/>
            <body name="thumb_dip" pos="0 0.0145 -0.017" euler="-1.57079 0 0">
              <joint name="14" axis="0 0 -1" range="-1.20 1.90" actuatorfrcrange="-0.95 0.95"/>
              <inertial pos="0 0 0" mass="0.038" diaginertia="8.47e-06 3.84e-06 7.68e-06"/>
              <geom fromto="0 0 0 0 0.0466 0.0002" size="0.012"/>
              <body name="thumb_fingertip" pos="0 0.0466 0.0002" euler="0 0 3.14159">
                <joint name="15" axis="0 0 -1" range="-1.34 1.88" actuatorfrcrange="-0.95 0.95"/>
                <inertial pos="0 0 0" mass="0.049" diaginertia="2.04e-05 4.34e-06 1.98e-05"/>
                <geom class="pad" fromto="0 0 0 0 -0.053 -0.0133" size="0.0125"/>
                <body name="thumb_tip_head" pos="0 -0.06 -0.015"/>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <custom>
    <numeric name="max_speed:1" data="8.48"/>
    <numeric name="max_speed:0" data="8.48"/>
    <numeric name="max_speed:2" data="8.48"/>
    <numeric name="max_speed:3" data="8.48"/>
    <numeric name="max_speed:5" data="8.48"/>
    <numeric name="max_speed:4" data="8.48"/>
    <numeric name="max_speed:6" data="8.48"/>
    <numeric name="max_speed:7" data="8.48"/>
    <numeric name="max_speed:9" data="8.48"/>
    <numeric name="max_speed:8" data="8.48"/>
    <numeric name="max_speed:10" data="8.48"/>
    <numeric name="max_speed:11" data="8.48"/>
    <numeric name="max_speed:12" data="8.48"/>
    <numeric name="max_speed:13" data="8.48"/>
    <numeric name="max_speed:14" data="8.48"/>
    <numeric name="max_speed:15" data="8.48"/>
  </custom>
</mujoco>
