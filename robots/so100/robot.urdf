<?xml version="1.0"?>
<!--
  SO-100. Offsets, axes, limits and inertia are the figures of The Robot Studio's SO-ARM100 models (Apache-2.0).
  Parts that move with a link, such as a gripper at its zero position, are counted in that link's inertia.
-->
<robot name="so100">
  <link name="base"/>

  <joint name="shoulder_pan" type="revolute">
    <parent link="base"/><child link="shoulder"/>
    <origin xyz="0 -0.0452 0.0165" rpy="1.57079 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2" upper="2" velocity="1" effort="35"/>
  </joint>
  <link name="shoulder">
    <inertial>
      <mass value="0.119226"/><origin xyz="-9.07886e-05 0.0590972 0.031089"/>
      <inertia ixx="5.94278e-05" ixy="0" ixz="0"
               iyy="5.89975e-05" iyz="0" izz="3.13712e-05"/>
    </inertial>
  </link>

  <joint name="shoulder_lift" type="revolute">
    <parent link="shoulder"/><child link="upper_arm"/>
    <origin xyz="0 0.1025 0.0306" rpy="-1.8 0 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="0" upper="3.5" velocity="1" effort="35"/>
  </joint>
  <link name="upper_arm">
    <inertial>
      <mass value="0.162409"/><origin xyz="-1.72052e-05 0.0701802 0.00310545"/>
      <inertia ixx="0.000213312" ixy="0" ixz="0"
               iyy="0.000167164" iyz="0" izz="7.01522e-05"/>
    </inertial>
  </link>

  <joint name="elbow_flex" type="revolute">
    <parent link="upper_arm"/><child link="lower_arm"/>
    <origin xyz="0 0.11257 0.028" rpy="1.57079 0 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-3.14158" upper="0" velocity="1" effort="35"/>
  </joint>
  <link name="lower_arm">
    <inertial>
      <mass value="0.147968"/><origin xyz="-0.00339604 0.00137796 0.0768007"/>
      <inertia ixx="0.000138803" ixy="0" ixz="0"
               iyy="0.000107748" iyz="0" izz="4.84242e-05"/>
    </inertial>
  </link>

  <joint name="wrist_flex" type="revolute">
    <parent link="lower_arm"/><child link="wrist"/>
    <origin xyz="0 0.0052 0.1349" rpy="-1 0 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-2.5" upper="1.2" velocity="1" effort="35"/>
  </joint>
  <link name="wrist">
    <inertial>
      <mass value="0.0661321"/><origin xyz="-0.00852653 -0.0352279 -2.34622e-05"/>
      <inertia ixx="3.45403e-05" ixy="0" ixz="0"
               iyy="2.39041e-05" iyz="0" izz="1.94704e-05"/>
    </inertial>
  </link>

  <joint name="wrist_roll" type="revolute">
    <parent link="wrist"/><child link="gripper"/>
    <origin xyz="0 -0.0601 0" rpy="0 1.57079 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-3.14158" upper="3.14158" velocity="1" effort="35"/>
  </joint>
  <link name="gripper">
    <inertial>
      <mass value="0.1132303"/><origin xyz="0.0012138117165 -0.0327958532712 0.00031673502"/>
      <inertia ixx="7.3333493e-05" ixy="-1.07126983e-05" ixz="-3.738948e-07"
               iyy="6.50817638e-05" iyz="-4.147121e-07" izz="5.18314702e-05"/>
    </inertial>
  </link>

  <joint name="jaw_mount" type="fixed">
    <parent link="gripper"/><child link="jaw"/>
    <origin xyz="-0.0202 -0.0244 0" rpy="3.14159265359 1.26535898e-05 3.14159265359"/>
  </joint>
  <link name="jaw"/>
</robot>
