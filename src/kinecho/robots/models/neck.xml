<!-- A pan and tilt neck for a stereo camera. It is no maker's. Its head looks along x, with z up. -->
<mujoco model="neck">
  <compiler angle="radian"/>
  <default>
    <geom rgba="0.2 0.22 0.26 1"/>
  </default>
  <worldbody>
    <body name="base">
      <geom type="cylinder" fromto="0 0 0 0 0 0.03" size="0.025"/>
      <body name="turret" pos="0 0 0.04">
        <joint name="yaw" axis="0 0 1" range="-1.4 1.4"/>
        <geom type="cylinder" fromto="0 0 0 0 0 0.03" size="0.02"/>
        <geom type="capsule" fromto="0 0 0.03 0.04 0 0.06" size="0.008"/>
        <body name="head" pos="0.04 0 0.06">
          <joint name="pitch" axis="0 1 0" range="-0.6 1.4"/>
          <geom type="box" pos="0.01 0 0" size="0.015 0.06 0.015"/>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
