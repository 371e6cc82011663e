<!-- Unitree G1 with 29 joints, revision 1.0. Names, origins, axes, ranges, torques, speeds and inertias are the figures
     in Unitree's unitree_rl_gym (BSD-3-Clause). The shapes are our own, fitted to the size of each link, apart from the
     four spheres of each sole. The pelvis is the base; at zero the soles are 0.792 m below it, and the elbows bent. -->
<mujoco model="g1">
  <compiler angle="radian"/>
  <default>
    <joint armature="0.01"/>
    <geom type="capsule" rgba="0.76 0.77 0.8 1"/>
    <default class="dark">
      <geom rgba="0.16 0.17 0.2 1"/>
      <default class="sole">
        <geom type="sphere" size="0.005"/>
      </default>
    </default>
  </default>
  <worldbody>
    <body name="pelvis">
      <inertial pos="0 0 -0.07605" quat="1 0 -0.0004 0" mass="3.813" diaginertia="0.01055 0.009309 0.007918"/>
      <site name="imu_in_pelvis" pos="0.04525 0 -0.08339"/>
      <geom class="dark" fromto="-0.025 0.034 -0.057 0.024 0.034 -0.057" size="0.0372"/>
      <geom class="dark" type="sphere" pos="0 0 -0.091" size="0.0612"/>
      <geom class="dark" fromto="-0.025 -0.034 -0.057 0.024 -0.034 -0.057" size="0.0372"/>
      <body name="left_hip_pitch_link" pos="0 0.064452 -0.1027">
        <joint name="left_hip_pitch_joint" axis="0 1 0" range="-2.5307 2.8798" actuatorfrcrange="-88 88"/>
        <inertial pos="0.00274 0.04779 -0.02606" quat="0.9549 0.294 0.0303 0.0301" mass="1.35" diaginertia="0.001815 0.001534 0.001162"/>
        <geom class="dark" fromto="-0.002 0.028 -0.011 0.001 0.061 -0.035" size="0.0462"/>
        <body name="left_hip_roll_link" pos="0 0.052 -0.030465" quat="0.996179 0 -0.0873386 0">
          <joint name="left_hip_roll_joint" axis="1 0 0" range="-0.5236 2.9671" actuatorfrcrange="-139 139"/>
          <inertial pos="0.02981 -0.00104 -0.08793" quat="0.9778 0 0.2056 -0.0404" mass="1.52" diaginertia="0.00255 0.002412 0.001488"/>
          <geom fromto="0.044 0 0.004 0.006 0 -0.102" size="0.0392"/>
          <geom fromto="0.037 -0.001 -0.032 0.039 -0.002 -0.092" size="0.0474"/>
          <body name="left_hip_yaw_link" pos="0.025001 0 -0.12412">
            <joint name="left_hip_yaw_joint" axis="0 0 1" range="-2.7576 2.7576" actuatorfrcrange="-88 88"/>
            <inertial pos="-0.05771 -0.01098 -0.15078" quat="0.6006 0.1583 0.2235 0.7512" mass="1.702" diaginertia="0.007762 0.007176 0.001601"/>
            <geom fromto="0.018 -0.001 -0.024 -0.061 -0.006 -0.179" size="0.0419"/>
            <geom fromto="-0.023 -0.003 -0.03 -0.083 -0.009 -0.184" size="0.0444"/>
            <body name="left_knee_link" pos="-0.078273 0.0021489 -0.17734" quat="0.996179 0 0.0873386 0">
              <joint name="left_knee_joint" axis="0 1 0" range="-0.087267 2.8798" actuatorfrcrange="-139 139"/>
              <inertial pos="0.00546 0.00396 -0.12074" quat="0.9234 -0.0328 0.0158 0.3821" mass="1.932" diaginertia="0.01138 0.01128 0.001465"/>
              <geom fromto="-0.006 -0.004 -0.157 -0.001 0.01 -0.004" size="0.0384"/>
              <geom fromto="0.011 0.001 -0.285 0.039 -0.002 -0.011" size="0.0309"/>
              <body name="left_ankle_pitch_link" pos="0 -9.4445e-05 -0.30001">
                <joint name="left_ankle_pitch_joint" axis="0 1 0" range="-0.87267 0.5236" actuatorfrcrange="-50 50"/>
                <inertial pos="-0.00727 0 0.01114" quat="0.6031 0.3692 0.3692 0.6031" mass="0.074" diaginertia="1.89e-05 1.408e-05 6.92e-06"/>
                <body name="left_ankle_roll_link" pos="0 0 -0.017558">
                  <joint name="left_ankle_roll_joint" axis="1 0 0" range="-0.2618 0.2618" actuatorfrcrange="-50 50"/>
                  <inertial pos="0.02651 0 -0.01642" quat="-0.0005 0.7285 -0.0006 0.6851" mass="0.608" diaginertia="0.001672 0.001616 0.0002176"/>
                  <geom class="dark" fromto="-0.036 0 -0.008 0.108 0 -0.008" size="0.023"/>
                  <geom class="sole" pos="-0.05 0.025 -0.03"/>
                  <geom class="sole" pos="-0.05 -0.025 -0.03"/>
                  <geom class="sole" pos="0.12 0.03 -0.03"/>
                  <geom class="sole" pos="0.12 -0.03 -0.03"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="right_hip_pitch_link" pos="0 -0.064452 -0.1027">
        <joint name="right_hip_pitch_joint" axis="0 1 0" range="-2.5307 2.8798" actuatorfrcrange="-88 88"/>
        <inertial pos="0.00274 -0.04779 -0.02606" quat="0.9549 -0.294 0.0303 -0.0301" mass="1.35" diaginertia="0.001815 0.001534 0.001162"/>
        <geom class="dark" fromto="-0.002 -0.028 -0.011 0.001 -0.061 -0.035" size="0.0462"/>
        <body name="right_hip_roll_link" pos="0 -0.052 -0.030465" quat="0.996179 0 -0.0873386 0">
          <joint name="right_hip_roll_joint" axis="1 0 0" range="-2.9671 0.5236" actuatorfrcrange="-139 139"/>
          <inertial pos="0.02981 0.00104 -0.08793" quat="0.9778 0 0.2056 0.0404" mass="1.52" diaginertia="0.00255 0.002412 0.001488"/>
          <geom fromto="0.044 0 0.004 0.006 0 -0.102" size="0.0392"/>
          <geom fromto="0.037 0.001 -0.032 0.039 0.002 -0.092" size="0.0474"/>
          <body name="right_hip_yaw_link" pos="0.025001 0 -0.12412">
            <joint name="right_hip_yaw_joint" axis="0 0 1" range="-2.7576 2.7576" actuatorfrcrange="-88 88"/>
            <inertial pos="-0.05771 0.01098 -0.15078" quat="0.7512 0.2235 0.1583 0.6006" mass="1.702" diaginertia="0.007762 0.007176 0.001601"/>
            <geom fromto="0.018 0.001 -0.024 -0.061 0.006 -0.179" size="0.0419"/>
            <geom fromto="-0.023 0.003 -0.03 -0.083 0.009 -0.184" size="0.0444"/>
            <body name="right_knee_link" pos="-0.078273 -0.0021489 -0.17734" quat="0.996179 0 0.0873386 0">
              <joint name="right_knee_joint" axis="0 1 0" range="-0.087267 2.8798" actuatorfrcrange="-139 139"/>
              <inertial pos="0.00546 -0.00396 -0.12074" quat="0.9234 0.0345 0.0116 -0.382" mass="1.932" diaginertia="0.01137 0.01128 0.001465"/>
              <geom fromto="-0.006 0.004 -0.157 -0.001 -0.01 -0.004" size="0.0384"/>
              <geom fromto="0.011 -0.001 -0.285 0.039 0.002 -0.011" size="0.0309"/>
              <body name="right_ankle_pitch_link" pos="0 9.4445e-05 -0.30001">
                <joint name="right_ankle_pitch_joint" axis="0 1 0" range="-0.87267 0.5236" actuatorfrcrange="-50 50"/>
                <inertial pos="-0.00727 0 0.01114" quat="0.6031 0.3692 0.3692 0.6031" mass="0.074" diaginertia="1.89e-05 1.408e-05 6.92e-06"/>
                <body name="right_ankle_roll_link" pos="0 0 -0.017558">
                  <joint name="right_ankle_roll_joint" axis="1 0 0" range="-0.2618 0.2618" actuatorfrcrange="-50 50"/>
                  <inertial pos="0.02651 0 -0.01642" quat="0.0005 0.7285 0.0006 0.6851" mass="0.608" diaginertia="0.001672 0.001616 0.0002176"/>
                  <geom class="dark" fromto="-0.036 0 -0.008 0.108 0 -0.008" size="0.023"/>
                  <geom class="sole" pos="-0.05 0.025 -0.03"/>
                  <geom class="sole" pos="-0.05 -0.025 -0.03"/>
                  <geom class="sole" pos="0.12 0.03 -0.03"/>
                  <geom class="sole" pos="0.12 -0.03 -0.03"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="waist_yaw_link">
        <joint name="waist_yaw_joint" axis="0 0 1" range="-2.618 2.618" actuatorfrcrange="-88 88"/>
        <inertial pos="0.00349 0.00023 0.01803" quat="0.2897 0.591 -0.3378 0.6728" mass="0.214" diaginertia="0.0001635 0.0001077 0.0001022"/>
        <body name="waist_roll_link" pos="-0.0039635 0 0.044">
          <joint name="waist_roll_joint" axis="1 0 0" range="-0.52 0.52" actuatorfrcrange="-50 50"/>
          <inertial pos="0 2e-05 0" quat="0.5 0.5 -0.5 0.5" mass="0.086" diaginertia="8.245e-06 7.079e-06 6.339e-06"/>
          <geom class="dark" type="sphere" pos="0 0 -0.022" size="0.034"/>
          <body name="torso_link">
            <joint name="waist_pitch_joint" axis="0 1 0" range="-0.52 0.52" actuatorfrcrange="-50 50"/>
            <inertial pos="0.00203 0.00034 0.18457" quat="0.9998 -0.0001 0.0198 0.0013" mass="7.818" diaginertia="0.1218 0.1098 0.02737"/>
            <geom fromto="0.025 0.03 0.033 0.035 0.007 0.214" size="0.0464"/>
            <geom fromto="0.007 0.034 0.124 0.002 0.046 0.24" size="0.0696"/>
            <geom fromto="0.002 -0.036 0.085 0.002 0.036 0.085" size="0.0678"/>
            <geom fromto="-0.028 -0.043 0.027 -0.028 0.043 0.027" size="0.0329"/>
            <geom fromto="0.025 -0.03 0.033 0.035 -0.007 0.214" size="0.0464"/>
            <geom fromto="0.007 -0.034 0.124 0.002 -0.046 0.24" size="0.0696"/>
            <geom class="dark" fromto="0.02 -0.053 0.303 -0.031 0.048 0.303" size="0.0252"/>
            <geom class="dark" fromto="0.001 0 0.336 0.009 0 0.425" size="0.067"/>
            <geom class="dark" fromto="0.02 0.053 0.303 -0.031 -0.048 0.303" size="0.0252"/>
            <site name="head" pos="0.06 0 0.41"/>
            <body name="left_shoulder_pitch_link" pos="0.0039563 0.10022 0.24778" quat="0.990264 0.139201 1.38722e-05 -9.86868e-05">
              <joint name="left_shoulder_pitch_joint" axis="0 1 0" range="-3.0892 2.6704" actuatorfrcrange="-25 25"/>
              <inertial pos="0 0.03589 -0.01163" quat="0.6542 0.013 -0.3263 0.6823" mass="0.718" diaginertia="0.0004659 0.0004328 0.0004064"/>
              <geom type="sphere" pos="0 0.039 -0.01" size="0.0362"/>
              <body name="left_shoulder_roll_link" pos="0 0.038 -0.013831" quat="0.990268 -0.139172 0 0">
                <joint name="left_shoulder_roll_joint" axis="1 0 0" range="-1.5882 2.2515" actuatorfrcrange="-25 25"/>
                <inertial pos="-0.00023 0.00727 -0.06324" quat="0.7013 -0.0196 -0.0071 0.7126" mass="0.643" diaginertia="0.0006913 0.000618 0.000389"/>
                <geom fromto="-0.011 0.003 -0.052 0.003 0.006 -0.052" size="0.0272"/>
                <body name="left_shoulder_yaw_link" pos="0 0.00624 -0.1032">
                  <joint name="left_shoulder_yaw_joint" axis="0 0 1" range="-2.618 2.618" actuatorfrcrange="-25 25"/>
                  <inertial pos="0.01077 -0.00295 -0.07201" quat="0.7169 -0.0965 -0.068 0.6871" mass="0.734" diaginertia="0.001062 0.001032 0.0004007"/>
                  <geom fromto="0.013 -0.005 -0.082 0.002 0.001 0.008" size="0.0372"/>
                  <body name="left_elbow_link" pos="0.015783 0 -0.080518">
                    <joint name="left_elbow_joint" axis="0 1 0" range="-1.0472 2.0944" actuatorfrcrange="-25 25"/>
                    <inertial pos="0.06496 0.00445 -0.01006" quat="0.5418 0.6361 0.3888 0.3881" mass="0.6" diaginertia="0.000443 0.0004216 0.0002594"/>
                    <geom fromto="0.075 0 -0.01 0.01 0.018 -0.001" size="0.0313"/>
                    <body name="left_wrist_roll_link" pos="0.1 0.00188791 -0.01">
                      <joint name="left_wrist_roll_joint" axis="1 0 0" range="-1.972222054 1.972222054" actuatorfrcrange="-25 25"/>
                      <inertial pos="0.01714 0.00054 0" quat="0.5753 0.4117 -0.5749 0.4111" mass="0.085445" diaginertia="5.482e-05 4.966e-05 3.578e-05"/>
                      <geom fromto="0.027 -0.001 0.001 0.022 -0.001 0.001" size="0.0317"/>
                      <body name="left_wrist_pitch_link" pos="0.038 0 0">
                        <joint name="left_wrist_pitch_joint" axis="0 1 0" range="-1.614429558 1.614429558" actuatorfrcrange="-5 5"/>
                        <inertial pos="0.023 -0.00112 -0.00112" quat="0.25 0.6614 0.293 0.6436" mass="0.48405" diaginertia="0.0004304 0.0004299 0.0001646"/>
                        <geom class="dark" fromto="0.048 0 0 0.001 -0.001 0" size="0.0299"/>
                        <body name="left_wrist_yaw_link" pos="0.046 0 0">
                          <joint name="left_wrist_yaw_joint" axis="0 0 1" range="-1.614429558 1.614429558" actuatorfrcrange="-5 5"/>
                          <inertial pos="0.07082 0.00019 0.00162" quat="0.5106 0.5263 0.4681 0.4932" mass="0.254576" diaginertia="0.0006461 0.00056 0.0001476"/>
                          <geom fromto="0.02 0 0 0.009 0.001 0" size="0.0296"/>
                          <geom class="dark" fromto="0.07 0 0.003 0.145 -0.008 0.003" size="0.028"/>
                          <site name="left_palm" pos="0.1 0 0"/>
                        </body>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
            <body name="right_shoulder_pitch_link" pos="0.0039563 -0.10021 0.24778" quat="0.990264 -0.139201 1.38722e-05 9.86868e-05">
              <joint name="right_shoulder_pitch_joint" axis="0 1 0" range="-3.0892 2.6704" actuatorfrcrange="-25 25"/>
              <inertial pos="0 -0.03589 -0.01163" quat="0.6823 -0.3263 0.013 0.6542" mass="0.718" diaginertia="0.0004659 0.0004328 0.0004064"/>
              <geom type="sphere" pos="0 -0.039 -0.01" size="0.0362"/>
              <body name="right_shoulder_roll_link" pos="0 -0.038 -0.013831" quat="0.990268 0.139172 0 0">
                <joint name="right_shoulder_roll_joint" axis="1 0 0" range="-2.2515 1.5882" actuatorfrcrange="-25 25"/>
                <inertial pos="-0.00023 -0.00727 -0.06324" quat="0.7126 -0.0071 -0.0196 0.7013" mass="0.643" diaginertia="0.0006913 0.000618 0.000389"/>
                <geom fromto="-0.011 -0.003 -0.052 0.003 -0.006 -0.052" size="0.0272"/>
                <body name="right_shoulder_yaw_link" pos="0 -0.00624 -0.1032">
                  <joint name="right_shoulder_yaw_joint" axis="0 0 1" range="-2.618 2.618" actuatorfrcrange="-25 25"/>
                  <inertial pos="0.01077 0.00295 -0.07201" quat="0.6871 -0.068 -0.0965 0.7169" mass="0.734" diaginertia="0.001062 0.001032 0.0004007"/>
                  <geom fromto="0.013 0.005 -0.082 0.002 -0.001 0.008" size="0.0372"/>
                  <body name="right_elbow_link" pos="0.015783 0 -0.080518">
                    <joint name="right_elbow_joint" axis="0 1 0" range="-1.0472 2.0944" actuatorfrcrange="-25 25"/>
                    <inertial pos="0.06496 -0.00445 -0.01006" quat="0.3881 0.3888 0.6361 0.5418" mass="0.6" diaginertia="0.000443 0.0004216 0.0002594"/>
                    <geom fromto="0.075 0 -0.01 0.01 -0.018 -0.001" size="0.0313"/>
                    <body name="right_wrist_roll_link" pos="0.1 -0.00188791 -0.01">
                      <joint name="right_wrist_roll_joint" axis="1 0 0" range="-1.972222054 1.972222054" actuatorfrcrange="-25 25"/>
                      <inertial pos="0.01714 -0.00054 0" quat="0.4117 0.5753 -0.4111 0.5749" mass="0.085445" diaginertia="5.482e-05 4.966e-05 3.578e-05"/>
                      <geom fromto="0.027 0.001 0.001 0.022 0.001 0.001" size="0.0317"/>
                      <body name="right_wrist_pitch_link" pos="0.038 0 0">
                        <joint name="right_wrist_pitch_joint" axis="0 1 0" range="-1.614429558 1.614429558" actuatorfrcrange="-5 5"/>
                        <inertial pos="0.023 0.00112 -0.00112" quat="0.6436 0.293 0.6614 0.25" mass="0.48405" diaginertia="0.0004304 0.0004299 0.0001646"/>
                        <geom class="dark" fromto="0.048 0 0 0.001 0.001 0" size="0.0299"/>
                        <body name="right_wrist_yaw_link" pos="0.046 0 0">
                          <joint name="right_wrist_yaw_joint" axis="0 0 1" range="-1.614429558 1.614429558" actuatorfrcrange="-5 5"/>
                          <inertial pos="0.07082 -0.00019 0.00162" quat="0.4932 0.4681 0.5263 0.5106" mass="0.254576" diaginertia="0.0006461 0.00056 0.0001476"/>
                          <geom fromto="0.02 0 0 0.009 -0.001 0" size="0.0296"/>
                          <geom class="dark" fromto="0.07 0 0.003 0.145 0.008 0.003" size="0.028"/>
                          <site name="right_palm" pos="0.1 0 0"/>
                        </body>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <contact>  <!-- Rounded ends of these overlap at some angles, where the real links pass each other. -->
    <exclude body1="left_knee_link" body2="left_ankle_roll_link"/>
    <exclude body1="left_elbow_link" body2="left_wrist_pitch_link"/>
    <exclude body1="left_wrist_roll_link" body2="left_wrist_yaw_link"/>
    <exclude body1="right_knee_link" body2="right_ankle_roll_link"/>
    <exclude body1="right_elbow_link" body2="right_wrist_pitch_link"/>
    <exclude body1="right_wrist_roll_link" body2="right_wrist_yaw_link"/>
    <exclude body1="pelvis" body2="left_hip_pitch_link"/>
    <exclude body1="pelvis" body2="right_hip_pitch_link"/>
  </contact>
  <custom>
    <numeric name="max_speed:left_hip_pitch_joint" data="32"/>
    <numeric name="max_speed:left_hip_roll_joint" data="20"/>
    <numeric name="max_speed:left_hip_yaw_joint" data="32"/>
    <numeric name="max_speed:left_knee_joint" data="20"/>
    <numeric name="max_speed:left_ankle_pitch_joint" data="37"/>
    <numeric name="max_speed:left_ankle_roll_joint" data="37"/>
    <numeric name="max_speed:right_hip_pitch_joint" data="32"/>
    <numeric name="max_speed:right_hip_roll_joint" data="20"/>
    <numeric name="max_speed:right_hip_yaw_joint" data="32"/>
    <numeric name="max_speed:right_knee_joint" data="20"/>
    <numeric name="max_speed:right_ankle_pitch_joint" data="37"/>
    <numeric name="max_speed:right_ankle_roll_joint" data="37"/>
    <numeric name="max_speed:waist_yaw_joint" data="32"/>
    <numeric name="max_speed:waist_roll_joint" data="37"/>
    <numeric name="max_speed:waist_pitch_joint" data="37"/>
    <numeric name="max_speed:left_shoulder_pitch_joint" data="37"/>
    <numeric name="max_speed:left_shoulder_roll_joint" data="37"/>
    <numeric name="max_speed:left_shoulder_yaw_joint" data="37"/>
    <numeric name="max_speed:left_elbow_joint" data="37"/>
    <numeric name="max_speed:left_wrist_roll_joint" data="37"/>
    <numeric name="max_speed:left_wrist_pitch_joint" data="22"/>
    <numeric name="max_speed:left_wrist_yaw_joint" data="22"/>
    <numeric name="max_speed:right_shoulder_pitch_joint" data="37"/>
    <numeric name="max_speed:right_shoulder_roll_joint" data="37"/>
    <numeric name="max_speed:right_shoulder_yaw_joint" data="37"/>
    <numeric name="max_speed:right_elbow_joint" data="37"/>
    <numeric name="max_speed:right_wrist_roll_joint" data="37"/>
    <numeric name="max_speed:right_wrist_pitch_joint" data="22"/>
    <numeric name="max_speed:right_wrist_yaw_joint" data="22"/>
  </custom>
</mujoco>
