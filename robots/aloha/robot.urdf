<?xml version="1.0"?>
<!--
  ALOHA: two Interbotix ViperX 300 S. Offsets, axes, limits and inertia are the figures of Trossen Robotics'
  Interbotix descriptions (BSD-3-Clause). Parts that move with a link, such as a gripper at its zero position, are
  counted in that link's inertia. The distance between the bases is nominal: each arm is scored in its own base
  frame.
-->
<robot name="aloha">
  <link name="table"/>

  <joint name="left_mount" type="fixed">
    <parent link="table"/><child link="left/base_link"/>
    <origin xyz="0 0.3 0"/>
  </joint>
  <link name="left/base_link"/>

  <joint name="left_waist" type="revolute">
    <parent link="left/base_link"/><child link="left/shoulder_link"/>
    <origin xyz="0 0 0.079" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.14158265359" upper="3.14158265359" velocity="3.14159265359" effort="10"/>
  </joint>
  <link name="left/shoulder_link">
    <inertial>
      <mass value="0.798614"/><origin xyz="0.000259233 -3.3552e-06 0.0116129"/>
      <inertia ixx="0.001138" ixy="1e-09" ixz="-5.9568e-06"
               iyy="0.0009388" iyz="-1.91e-08" izz="0.001201"/>
    </inertial>
  </link>

  <joint name="left_shoulder" type="revolute">
    <parent link="left/shoulder_link"/><child link="left/upper_arm_link"/>
    <origin xyz="0 0 0.04805" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.850049007114" upper="1.256637061436" velocity="3.14159265359" effort="20"/>
  </joint>
  <link name="left/upper_arm_link">
    <inertial>
      <mass value="0.792592"/><origin xyz="0.0206949 4e-10 0.226459"/>
      <inertia ixx="0.008937" ixy="0" ixz="-0.001201"
               iyy="0.008925" iyz="0" izz="0.0009357"/>
    </inertial>
  </link>

  <joint name="left_elbow" type="revolute">
    <parent link="left/upper_arm_link"/><child link="left/upper_forearm_link"/>
    <origin xyz="0.05955 0 0.3" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.762782544514" upper="1.605702911835" velocity="3.14159265359" effort="15"/>
  </joint>
  <link name="left/upper_forearm_link">
    <inertial>
      <mass value="0.322228"/><origin xyz="0.105723 0 0"/>
      <inertia ixx="0.0001524" ixy="-1.883e-05" ixz="-8.4064e-06"
               iyy="0.001342" iyz="1.2564e-06" izz="0.001441"/>
    </inertial>
  </link>

  <joint name="left_forearm_roll" type="revolute">
    <parent link="left/upper_forearm_link"/><child link="left/lower_forearm_link"/>
    <origin xyz="0.2 0 0" rpy="0 0 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-3.14158265359" upper="3.14158265359" velocity="3.14159265359" effort="2"/>
  </joint>
  <link name="left/lower_forearm_link">
    <inertial>
      <mass value="0.414823"/><origin xyz="0.0513477 0.00680462 0"/>
      <inertia ixx="0.0001753" ixy="8.528e-05" ixz="0"
               iyy="0.0005269" iyz="0" izz="0.0005911"/>
    </inertial>
  </link>

  <joint name="left_wrist_angle" type="revolute">
    <parent link="left/lower_forearm_link"/><child link="left/wrist_link"/>
    <origin xyz="0.1 0 0" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.867502299634" upper="2.234021442553" velocity="3.14159265359" effort="5"/>
  </joint>
  <link name="left/wrist_link">
    <inertial>
      <mass value="0.115395"/><origin xyz="0.046743 -7.6652e-06 0.010565"/>
      <inertia ixx="4.514e-05" ixy="-1.95e-08" ixz="-4.2002e-06"
               iyy="4.631e-05" iyz="2.3e-09" izz="5.27e-05"/>
    </inertial>
  </link>

  <joint name="left_wrist_rotate" type="revolute">
    <parent link="left/wrist_link"/><child link="left/gripper_link"/>
    <origin xyz="0.069744 0 0" rpy="0 0 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-3.14158265359" upper="3.14158265359" velocity="3.14159265359" effort="1"/>
  </joint>
  <link name="left/gripper_link">
    <inertial>
      <mass value="0.329253"/><origin xyz="0.0496650628848 -1.952084e-07 0.0030622049974"/>
      <inertia ixx="0.000694592862" ixy="4.8016968e-06" ixz="2.79774812e-05"
               iyy="0.0006375693672" iyz="7.897531e-07" izz="0.0008292422741"/>
    </inertial>
  </link>

  <joint name="left/ee_gripper_link_mount" type="fixed">
    <parent link="left/gripper_link"/><child link="left/ee_gripper_link"/>
    <origin xyz="0.1072 0 0" rpy="0 0 0"/>
  </joint>
  <link name="left/ee_gripper_link"/>

  <joint name="right_mount" type="fixed">
    <parent link="table"/><child link="right/base_link"/>
    <origin xyz="0 -0.3 0"/>
  </joint>
  <link name="right/base_link"/>

  <joint name="right_waist" type="revolute">
    <parent link="right/base_link"/><child link="right/shoulder_link"/>
    <origin xyz="0 0 0.079" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.14158265359" upper="3.14158265359" velocity="3.14159265359" effort="10"/>
  </joint>
  <link name="right/shoulder_link">
    <inertial>
      <mass value="0.798614"/><origin xyz="0.000259233 -3.3552e-06 0.0116129"/>
      <inertia ixx="0.001138" ixy="1e-09" ixz="-5.9568e-06"
               iyy="0.0009388" iyz="-1.91e-08" izz="0.001201"/>
    </inertial>
  </link>

  <joint name="right_shoulder" type="revolute">
    <parent link="right/shoulder_link"/><child link="right/upper_arm_link"/>
    <origin xyz="0 0 0.04805" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.850049007114" upper="1.256637061436" velocity="3.14159265359" effort="20"/>
  </joint>
  <link name="right/upper_arm_link">
    <inertial>
      <mass value="0.792592"/><origin xyz="0.0206949 4e-10 0.226459"/>
      <inertia ixx="0.008937" ixy="0" ixz="-0.001201"
               iyy="0.008925" iyz="0" izz="0.0009357"/>
    </inertial>
  </link>

  <joint name="right_elbow" type="revolute">
    <parent link="right/upper_arm_link"/><child link="right/upper_forearm_link"/>
    <origin xyz="0.05955 0 0.3" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.762782544514" upper="1.605702911835" velocity="3.14159265359" effort="15"/>
  </joint>
  <link name="right/upper_forearm_link">
    <inertial>
      <mass value="0.322228"/><origin xyz="0.105723 0 0"/>
      <inertia ixx="0.0001524" ixy="-1.883e-05" ixz="-8.4064e-06"
               iyy="0.001342" iyz="1.2564e-06" izz="0.001441"/>
    </inertial>
  </link>

  <joint name="right_forearm_roll" type="revolute">
    <parent link="right/upper_forearm_link"/><child link="right/lower_forearm_link"/>
    <origin xyz="0.2 0 0" rpy="0 0 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-3.14158265359" upper="3.14158265359" velocity="3.14159265359" effort="2"/>
  </joint>
  <link name="right/lower_forearm_link">
    <inertial>
      <mass value="0.414823"/><origin xyz="0.0513477 0.00680462 0"/>
      <inertia ixx="0.0001753" ixy="8.528e-05" ixz="0"
               iyy="0.0005269" iyz="0" izz="0.0005911"/>
    </inertial>
  </link>

  <joint name="right_wrist_angle" type="revolute">
    <parent link="right/lower_forearm_link"/><child link="right/wrist_link"/>
    <origin xyz="0.1 0 0" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.867502299634" upper="2.234021442553" velocity="3.14159265359" effort="5"/>
  </joint>
  <link name="right/wrist_link">
    <inertial>
      <mass value="0.115395"/><origin xyz="0.046743 -7.6652e-06 0.010565"/>
      <inertia ixx="4.514e-05" ixy="-1.95e-08" ixz="-4.2002e-06"
               iyy="4.631e-05" iyz="2.3e-09" izz="5.27e-05"/>
    </inertial>
  </link>

  <joint name="right_wrist_rotate" type="revolute">
    <parent link="right/wrist_link"/><child link="right/gripper_link"/>
    <origin xyz="0.069744 0 0" rpy="0 0 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-3.14158265359" upper="3.14158265359" velocity="3.14159265359" effort="1"/>
  </joint>
  <link name="right/gripper_link">
    <inertial>
      <mass value="0.329253"/><origin xyz="0.0496650628848 -1.952084e-07 0.0030622049974"/>
      <inertia ixx="0.000694592862" ixy="4.8016968e-06" ixz="2.79774812e-05"
               iyy="0.0006375693672" iyz="7.897531e-07" izz="0.0008292422741"/>
    </inertial>
  </link>

  <joint name="right/ee_gripper_link_mount" type="fixed">
    <parent link="right/gripper_link"/><child link="right/ee_gripper_link"/>
    <origin xyz="0.1072 0 0" rpy="0 0 0"/>
  </joint>
  <link name="right/ee_gripper_link"/>
</robot>
