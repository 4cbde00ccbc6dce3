<?xml version="1.0"?>
<!--
  Universal Robots UR5e. Offsets, axes, limits and inertia are the figures of Universal Robots' description
  (BSD-3-Clause). Parts that move with a link, such as a gripper at its zero position, are counted in that link's
  inertia. The root is `base`, the frame in which the controller reports poses.
-->
<robot name="ur5e">
  <link name="base"/>

  <joint name="shoulder_pan_joint" type="revolute">
    <parent link="base"/><child link="shoulder_link"/>
    <origin xyz="0 0 0.1625" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.28318530718" upper="6.28318530718" velocity="3.14159265359" effort="150"/>
  </joint>
  <link name="shoulder_link">
    <inertial>
      <mass value="3.761"/><origin xyz="0 -0.00193 -0.02561"/>
      <inertia ixx="0.0102675" ixy="0" ixz="0"
               iyy="0.0102675" iyz="0" izz="0.00666"/>
    </inertial>
  </link>

  <joint name="shoulder_lift_joint" type="revolute">
    <parent link="shoulder_link"/><child link="upper_arm_link"/>
    <origin xyz="0 0 0" rpy="1.570796327 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.28318530718" upper="6.28318530718" velocity="3.14159265359" effort="150"/>
  </joint>
  <link name="upper_arm_link">
    <inertial>
      <mass value="8.058"/><origin xyz="-0.2125 0 0.11336"/>
      <inertia ixx="0.0151074" ixy="0" ixz="0"
               iyy="0.1338858354167" iyz="0" izz="0.1338858354167"/>
    </inertial>
  </link>

  <joint name="elbow_joint" type="revolute">
    <parent link="upper_arm_link"/><child link="forearm_link"/>
    <origin xyz="-0.425 0 0" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.14159265359" upper="3.14159265359" velocity="3.14159265359" effort="150"/>
  </joint>
  <link name="forearm_link">
    <inertial>
      <mass value="2.846"/><origin xyz="-0.2422 0 0.0265"/>
      <inertia ixx="0.004095" ixy="0" ixz="0"
               iyy="0.0312093675833" iyz="0" izz="0.0312093675833"/>
    </inertial>
  </link>

  <joint name="wrist_1_joint" type="revolute">
    <parent link="forearm_link"/><child link="wrist_1_link"/>
    <origin xyz="-0.3922 0 0.1333" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.28318530718" upper="6.28318530718" velocity="3.14159265359" effort="28"/>
  </joint>
  <link name="wrist_1_link">
    <inertial>
      <mass value="1.37"/><origin xyz="0 -0.01634 -0.0018"/>
      <inertia ixx="0.0025599" ixy="0" ixz="0"
               iyy="0.0025599" iyz="0" izz="0.0021942"/>
    </inertial>
  </link>

  <joint name="wrist_2_joint" type="revolute">
    <parent link="wrist_1_link"/><child link="wrist_2_link"/>
    <origin xyz="0 -0.0997 -2.04e-11" rpy="1.570796327 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.28318530718" upper="6.28318530718" velocity="3.14159265359" effort="28"/>
  </joint>
  <link name="wrist_2_link">
    <inertial>
      <mass value="1.3"/><origin xyz="0 0.01634 -0.0018"/>
      <inertia ixx="0.0025599" ixy="0" ixz="0"
               iyy="0.0025599" iyz="0" izz="0.0021942"/>
    </inertial>
  </link>

  <joint name="wrist_3_joint" type="revolute">
    <parent link="wrist_2_link"/><child link="wrist_3_link"/>
    <origin xyz="0 0.0996 -2.04e-11" rpy="-1.570796327 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.28318530718" upper="6.28318530718" velocity="3.14159265359" effort="28"/>
  </joint>
  <link name="wrist_3_link">
    <inertial>
      <mass value="0.365"/><origin xyz="0 0 -0.001159"/>
      <inertia ixx="9.89041401e-05" ixy="0" ixz="0"
               iyy="9.89041401e-05" iyz="0" izz="0.0001321171875"/>
    </inertial>
  </link>

  <joint name="tool0_mount" type="fixed">
    <parent link="wrist_3_link"/><child link="tool0"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
  </joint>
  <link name="tool0"/>
</robot>
