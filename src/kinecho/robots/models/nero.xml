<!-- AgileX Nero. Names, origins, axes, ranges and masses are the figures in AgileX's agx_arm_urdf (MIT).
     The shapes are approximate, and our own. At zero the arm is straight, and so singular. -->
<mujoco model="nero">
  <compiler angle="radian" eulerseq="XYZ"/>
  <default>
    <geom type="capsule" rgba="0.86 0.87 0.89 1"/>
    <default class="motor">
      <geom type="cylinder" rgba="0.2 0.22 0.26 1"/>
    </default>
  </default>
  <worldbody>
    <body name="base_link">
      <inertial pos="-0.0032 -0.0001 0.0432" mass="1.065" diaginertia="0.00103 0.00114 0.000909"/>
      <geom class="motor" fromto="0 0 0 0 0 0.08" size="0.045"/>
      <body name="link1" pos="0 0 0.138">
        <joint name="joint1" axis="0 0 1" range="-2.70526 2.70526" actuatorfrcrange="-100 100"/>
        <inertial pos="-0.0008 -0.0001 -0.0069" mass="0.7671" diaginertia="0.000667 0.000545 0.000515"/>
        <geom fromto="0 0 -0.055 0 0 -0.01" size="0.04"/>
        <body name="link2" euler="1.5707963 3.1415926 0">
          <joint name="joint2" axis="0 0 1" range="-1.74 1.74" actuatorfrcrange="-100 100"/>
          <inertial pos="0.0008 -0.0789 0.0011" mass="0.6938" diaginertia="0.00201 0.000635 0.00182"/>
          <geom class="motor" fromto="0 0 -0.045 0 0 0.045" size="0.04"/>
          <geom fromto="0 -0.03 0 0 -0.13 0" size="0.036"/>
          <body name="link3" pos="0 -0.31 0" euler="-1.5707963 0 3.1415927">
            <joint name="joint3" axis="0 0 1" range="-2.75 2.75" actuatorfrcrange="-100 100"/>
            <inertial pos="0.0001 -0.0012 -0.0486" mass="0.6725" diaginertia="0.00343 0.00339 0.000289"/>
            <geom fromto="0 0 -0.16 0 0 -0.03" size="0.034"/>
            <body name="link4" euler="-1.5707963 0 3.1415927">
              <joint name="joint4" axis="0 0 1" range="-1.01 2.14" actuatorfrcrange="-100 100"/>
              <inertial pos="-0.0003 -0.0568 0.0008" mass="0.4845" diaginertia="0.000504 0.000235 0.000401"/>
              <geom class="motor" fromto="0 0 -0.04 0 0 0.04" size="0.036"/>
              <geom fromto="0 -0.02 0 0 -0.09 0" size="0.031"/>
              <body name="link5" pos="0 -0.27001 0" euler="1.5707963 -1.5707963 0">
                <joint name="joint5" axis="0 0 1" range="-2.75 2.75" actuatorfrcrange="-100 100"/>
                <inertial pos="0.0027 0.002 -0.1162" mass="0.5837" diaginertia="0.000895 0.000859 0.000218"/>
                <geom fromto="0 0 -0.16 0 0 -0.035" size="0.028"/>
                <body name="link6" euler="1.5707963 -1.5707963 0">
                  <joint name="joint6" axis="0 0 1" range="-0.73 0.95" actuatorfrcrange="-100 100"/>
                  <inertial pos="0.0001 0.0011 -0.0002" mass="0.314" diaginertia="6.03e-05 4.7e-05 5.76e-05"/>
                  <geom class="motor" fromto="0 0 -0.026 0 0 0.026" size="0.024"/>
                  <body name="link7" pos="0 -0.0235 0" euler="1.5707963 0 0">
                    <joint name="joint7" axis="0 0 1" range="-1.5707963 1.5707963" actuatorfrcrange="-100 100"/>
                    <inertial pos="-0.0001 -0.0001 -0.0027" mass="1e-06" diaginertia="1.1e-07 1.1e-07 2e-07"/>
                    <geom class="motor" fromto="0 0 -0.0235 0.044 0 -0.0235" size="0.022"/>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
