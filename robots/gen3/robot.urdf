<?xml version="1.0"?>
<!--
  Kinova Gen3, seven joints, with a Robotiq 2F-85. Offsets, axes, limits and inertia are the figures of Kinova's
  description (BSD-3-Clause). Parts that move with a link, such as a gripper at its zero position, are counted in
  that link's inertia.
-->
<robot name="gen3">
  <link name="gen3_base_link"/>

  <joint name="gen3_joint_1" type="continuous">
    <parent link="gen3_base_link"/><child link="gen3_shoulder_link"/>
    <origin xyz="0 0 0.15643" rpy="-3.14158530718 0 0"/>
    <axis xyz="0 0 1"/>
    <limit velocity="1.3963" effort="39"/>
  </joint>
  <link name="gen3_shoulder_link">
    <inertial>
      <mass value="1.3773"/><origin xyz="-2.3e-05 -0.010364 -0.07336"/>
      <inertia ixx="0.00457" ixy="1e-06" ixz="2e-06"
               iyy="0.004831" iyz="0.000448" izz="0.001409"/>
    </inertial>
  </link>

  <joint name="gen3_joint_2" type="revolute">
    <parent link="gen3_shoulder_link"/><child link="gen3_half_arm_1_link"/>
    <origin xyz="0 0.005375 -0.12838" rpy="1.5708 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.41" upper="2.41" velocity="1.3963" effort="39"/>
  </joint>
  <link name="gen3_half_arm_1_link">
    <inertial>
      <mass value="1.1636"/><origin xyz="-4.4e-05 -0.09958 -0.013278"/>
      <inertia ixx="0.011088" ixy="5e-06" ixz="0"
               iyy="0.001072" iyz="-0.000691" izz="0.011255"/>
    </inertial>
  </link>

  <joint name="gen3_joint_3" type="continuous">
    <parent link="gen3_half_arm_1_link"/><child link="gen3_half_arm_2_link"/>
    <origin xyz="0 -0.21038 -0.006375" rpy="-1.5708 0 0"/>
    <axis xyz="0 0 1"/>
    <limit velocity="1.3963" effort="39"/>
  </joint>
  <link name="gen3_half_arm_2_link">
    <inertial>
      <mass value="1.1636"/><origin xyz="-4.4e-05 -0.006641 -0.117892"/>
      <inertia ixx="0.010932" ixy="0" ixz="-7e-06"
               iyy="0.011127" iyz="0.000606" izz="0.001043"/>
    </inertial>
  </link>

  <joint name="gen3_joint_4" type="revolute">
    <parent link="gen3_half_arm_2_link"/><child link="gen3_forearm_link"/>
    <origin xyz="0 0.006375 -0.21038" rpy="1.5708 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.66" upper="2.66" velocity="1.3963" effort="39"/>
  </joint>
  <link name="gen3_forearm_link">
    <inertial>
      <mass value="0.9302"/><origin xyz="-1.8e-05 -0.075478 -0.015006"/>
      <inertia ixx="0.008147" ixy="-1e-06" ixz="0"
               iyy="0.000631" iyz="-0.0005" izz="0.008316"/>
    </inertial>
  </link>

  <joint name="gen3_joint_5" type="continuous">
    <parent link="gen3_forearm_link"/><child link="gen3_spherical_wrist_1_link"/>
    <origin xyz="0 -0.20843 -0.006375" rpy="-1.5708 0 0"/>
    <axis xyz="0 0 1"/>
    <limit velocity="1.2218" effort="9"/>
  </joint>
  <link name="gen3_spherical_wrist_1_link">
    <inertial>
      <mass value="0.6781"/><origin xyz="1e-06 -0.009432 -0.063883"/>
      <inertia ixx="0.001596" ixy="0" ixz="0"
               iyy="0.001607" iyz="0.000256" izz="0.000399"/>
    </inertial>
  </link>

  <joint name="gen3_joint_6" type="revolute">
    <parent link="gen3_spherical_wrist_1_link"/><child link="gen3_spherical_wrist_2_link"/>
    <origin xyz="0 0.00017505 -0.10593" rpy="1.5708 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.23" upper="2.23" velocity="1.2218" effort="9"/>
  </joint>
  <link name="gen3_spherical_wrist_2_link">
    <inertial>
      <mass value="0.6781"/><origin xyz="1e-06 -0.045483 -0.00965"/>
      <inertia ixx="0.001641" ixy="0" ixz="0"
               iyy="0.00041" iyz="-0.000278" izz="0.001641"/>
    </inertial>
  </link>

  <joint name="gen3_joint_7" type="continuous">
    <parent link="gen3_spherical_wrist_2_link"/><child link="gen3_bracelet_link"/>
    <origin xyz="0 -0.10593 -0.00017505" rpy="-1.5708 0 0"/>
    <axis xyz="0 0 1"/>
    <limit velocity="1.2218" effort="9"/>
  </joint>
  <link name="gen3_bracelet_link">
    <inertial>
      <mass value="1.85686427304"/><origin xyz="0.0008282763139 2.55876372e-05 -0.0685748375502"/>
      <inertia ixx="0.0060993927389" ixy="0.0001122049869" ixz="-2.36123892e-05"
               iyy="0.009567503267" iyz="-0.0002467252813" izz="0.0064339630293"/>
    </inertial>
  </link>

  <joint name="gen3_end_effector_link_mount" type="fixed">
    <parent link="gen3_bracelet_link"/><child link="gen3_end_effector_link"/>
    <origin xyz="0 0 -0.061525" rpy="3.14159265359 0 0"/>
  </joint>
  <link name="gen3_end_effector_link"/>
</robot>
