<?xml version="1.0"?>
<!--
  Interbotix WidowX 200. Offsets, axes, limits and inertia are the figures of Trossen Robotics' Interbotix
  descriptions (BSD-3-Clause). Parts that move with a link, such as a gripper at its zero position, are counted in
  that link's inertia.
-->
<robot name="wx200">
  <link name="base_link"/>

  <joint name="waist" type="revolute">
    <parent link="base_link"/><child link="shoulder_link"/>
    <origin xyz="0 0 0.072" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.14158265359" upper="3.14158265359" velocity="3.14159265359" effort="8"/>
  </joint>
  <link name="shoulder_link">
    <inertial>
      <mass value="0.480879"/><origin xyz="2.2321e-05 4.14608e-05 0.0066287"/>
      <inertia ixx="0.0005557" ixy="-2.2e-09" ixz="-1.2247e-06"
               iyy="0.000379" iyz="-3.561e-07" izz="0.0005889"/>
    </inertial>
  </link>

  <joint name="shoulder" type="revolute">
    <parent link="shoulder_link"/><child link="upper_arm_link"/>
    <origin xyz="0 0 0.03865" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.884955592154" upper="1.972222054754" velocity="3.14159265359" effort="18"/>
  </joint>
  <link name="upper_arm_link">
    <inertial>
      <mass value="0.297781"/><origin xyz="0.0119707 -0.0001179264 0.139429"/>
      <inertia ixx="0.001631" ixy="1.1433e-06" ixz="-0.0002135"
               iyy="0.00171" iyz="2.1161e-06" izz="0.0001482"/>
    </inertial>
  </link>

  <joint name="elbow" type="revolute">
    <parent link="upper_arm_link"/><child link="forearm_link"/>
    <origin xyz="0.05 0 0.2" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.884955592154" upper="1.623156204355" velocity="3.14159265359" effort="13"/>
  </joint>
  <link name="forearm_link">
    <inertial>
      <mass value="0.283651"/><origin xyz="0.121192 -0.0001238123 0"/>
      <inertia ixx="6.829e-05" ixy="2.4317e-06" ixz="0"
               iyy="0.001185" iyz="0" izz="0.001206"/>
    </inertial>
  </link>

  <joint name="wrist_angle" type="revolute">
    <parent link="forearm_link"/><child link="wrist_link"/>
    <origin xyz="0.2 0 0" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.745329251994" upper="2.146754979953" velocity="3.14159265359" effort="5"/>
  </joint>
  <link name="wrist_link">
    <inertial>
      <mass value="0.084957"/><origin xyz="0.04236 -1.0663e-05 0.010577"/>
      <inertia ixx="2.822e-05" ixy="-1.91e-08" ixz="-2.5481e-06"
               iyy="3.082e-05" iyz="2.3e-09" izz="3.152e-05"/>
    </inertial>
  </link>

  <joint name="wrist_rotate" type="revolute">
    <parent link="wrist_link"/><child link="gripper_link"/>
    <origin xyz="0.065 0 0" rpy="0 0 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-3.14158265359" upper="3.14158265359" velocity="3.14159265359" effort="1"/>
  </joint>
  <link name="gripper_link">
    <inertial>
      <mass value="0.146916"/><origin xyz="0.0434842784993 2.654837e-07 0.0068167903292"/>
      <inertia ixx="0.0030545106108" ixy="9.129862e-07" ixz="1.75661482e-05"
               iyy="0.0031300989476" iyz="3.188182e-07" izz="0.0031371660368"/>
    </inertial>
  </link>

  <joint name="ee_gripper_link_mount" type="fixed">
    <parent link="gripper_link"/><child link="ee_gripper_link"/>
    <origin xyz="0.093575 0 0" rpy="0 0 0"/>
  </joint>
  <link name="ee_gripper_link"/>
</robot>
