<?xml version="1.0"?>
<!--
  The arms of the Willow Garage PR2. Offsets, axes, limits and inertia are the figures of Willow Garage's
  description, by way of example-robot-data 6.0.0 (BSD-2-Clause). Parts that move with a link, such as a gripper at
  its zero position, are counted in that link's inertia.
-->
<robot name="pr2">
  <link name="torso_lift_link"/>

  <joint name="l_shoulder_pan_joint" type="revolute">
    <parent link="torso_lift_link"/><child link="l_shoulder_pan_link"/>
    <origin xyz="0 0.188 0" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-0.714601836603" upper="2.2853981634" velocity="2.088" effort="30"/>
  </joint>
  <link name="l_shoulder_pan_link">
    <inertial>
      <mass value="25.799322"/><origin xyz="-0.001201 0.024513 -0.098231"/>
      <inertia ixx="0.86617914248" ixy="-0.06086507933" ixz="-0.12118061183"
               iyy="0.87421714893" iyz="-0.05886609911" izz="0.27353821674"/>
    </inertial>
  </link>

  <joint name="l_shoulder_lift_joint" type="revolute">
    <parent link="l_shoulder_pan_link"/><child link="l_shoulder_lift_link"/>
    <origin xyz="0.1 0 0" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-0.5236" upper="1.3963" velocity="2.082" effort="30"/>
  </joint>
  <link name="l_shoulder_lift_link">
    <inertial>
      <mass value="2.74988"/><origin xyz="0.02195 -0.02664 -0.03127"/>
      <inertia ixx="0.02105584615" ixy="0.00496704022" ixz="-0.00194808955"
               iyy="0.02127223737" iyz="0.0011042549" izz="0.01975753814"/>
    </inertial>
  </link>

  <joint name="l_upper_arm_roll_joint" type="revolute">
    <parent link="l_shoulder_lift_link"/><child link="l_upper_arm_roll_link"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-0.8" upper="3.9" velocity="3.27" effort="30"/>
  </joint>
  <link name="l_upper_arm_roll_link">
    <inertial>
      <mass value="6.11769"/><origin xyz="0.2105511303286 0.0163089826716 -0.0005606827577"/>
      <inertia ixx="0.0253331108122" ixy="-0.0037423423941" ixz="0.0006196559644"
               iyy="0.0892438234536" iyz="-0.000198607678" izz="0.090549829148"/>
    </inertial>
  </link>

  <joint name="l_elbow_flex_joint" type="revolute">
    <parent link="l_upper_arm_roll_link"/><child link="l_elbow_flex_link"/>
    <origin xyz="0.4 0 0" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.3213" upper="0" velocity="3.3" effort="30"/>
  </joint>
  <link name="l_elbow_flex_link">
    <inertial>
      <mass value="1.90327"/><origin xyz="0.01014 0.00032 -0.01211"/>
      <inertia ixx="0.00346541989" ixy="4.066825e-05" ixz="0.00043171614"
               iyy="0.00441606455" iyz="-3.968914e-05" izz="0.00359156824"/>
    </inertial>
  </link>

  <joint name="l_forearm_roll_joint" type="continuous">
    <parent link="l_elbow_flex_link"/><child link="l_forearm_roll_link"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
    <axis xyz="1 0 0"/>
    <limit velocity="3.6" effort="30"/>
  </joint>
  <link name="l_forearm_roll_link">
    <inertial>
      <mass value="2.68968"/><origin xyz="0.1807269522025 -0.0001630475001 -0.008583430594"/>
      <inertia ixx="0.014684335676" ixy="5.5308864e-05" ixz="0.0009044615574"
               iyy="0.0295333636663" iyz="-1.33430102e-05" izz="0.0310133448282"/>
    </inertial>
  </link>

  <joint name="l_wrist_flex_joint" type="revolute">
    <parent link="l_forearm_roll_link"/><child link="l_wrist_flex_link"/>
    <origin xyz="0.321 0 0" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.094" upper="0" velocity="3.078" effort="10"/>
  </joint>
  <link name="l_wrist_flex_link">
    <inertial>
      <mass value="0.61402"/><origin xyz="-0.00157 0 -0.00075"/>
      <inertia ixx="0.00065165722" ixy="2.8864e-07" ixz="3.03477e-06"
               iyy="0.00019824443" iyz="-2.2645e-07" izz="0.00064450498"/>
    </inertial>
  </link>

  <joint name="l_wrist_roll_joint" type="continuous">
    <parent link="l_wrist_flex_link"/><child link="l_wrist_roll_link"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
    <axis xyz="1 0 0"/>
    <limit velocity="3.6" effort="10"/>
  </joint>
  <link name="l_wrist_roll_link">
    <inertial>
      <mass value="1.45975"/><origin xyz="0.0858388253468 6.01077582e-05 -0.0010840261004"/>
      <inertia ixx="0.0127713546313" ixy="-1.04086096e-05" ixz="-3.48142082e-05"
               iyy="0.0143978491945" iyz="7.1997918e-06" izz="0.0156220981363"/>
    </inertial>
  </link>

  <joint name="l_gripper_tool_frame_mount" type="fixed">
    <parent link="l_wrist_roll_link"/><child link="l_gripper_tool_frame"/>
    <origin xyz="0.18 0 0" rpy="0 0 0"/>
  </joint>
  <link name="l_gripper_tool_frame"/>

  <joint name="r_shoulder_pan_joint" type="revolute">
    <parent link="torso_lift_link"/><child link="r_shoulder_pan_link"/>
    <origin xyz="0 -0.188 0" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.2853981634" upper="0.714601836603" velocity="2.088" effort="30"/>
  </joint>
  <link name="r_shoulder_pan_link">
    <inertial>
      <mass value="25.799322"/><origin xyz="-0.001201 0.024513 -0.098231"/>
      <inertia ixx="0.86617914248" ixy="-0.06086507933" ixz="-0.12118061183"
               iyy="0.87421714893" iyz="-0.05886609911" izz="0.27353821674"/>
    </inertial>
  </link>

  <joint name="r_shoulder_lift_joint" type="revolute">
    <parent link="r_shoulder_pan_link"/><child link="r_shoulder_lift_link"/>
    <origin xyz="0.1 0 0" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-0.5236" upper="1.3963" velocity="2.082" effort="30"/>
  </joint>
  <link name="r_shoulder_lift_link">
    <inertial>
      <mass value="2.74988"/><origin xyz="0.02195 -0.02664 -0.03127"/>
      <inertia ixx="0.02105584615" ixy="0.00496704022" ixz="-0.00194808955"
               iyy="0.02127223737" iyz="0.0011042549" izz="0.01975753814"/>
    </inertial>
  </link>

  <joint name="r_upper_arm_roll_joint" type="revolute">
    <parent link="r_shoulder_lift_link"/><child link="r_upper_arm_roll_link"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-3.9" upper="0.8" velocity="3.27" effort="30"/>
  </joint>
  <link name="r_upper_arm_roll_link">
    <inertial>
      <mass value="6.11769"/><origin xyz="0.2104822745513 -0.015945030706 -0.0001967307922"/>
      <inertia ixx="0.0254033403994" ixy="0.004098304237" ixz="-0.0007043194945"
               iyy="0.0892406080455" iyz="-0.0001796834006" izz="0.0906173796756"/>
    </inertial>
  </link>

  <joint name="r_elbow_flex_joint" type="revolute">
    <parent link="r_upper_arm_roll_link"/><child link="r_elbow_flex_link"/>
    <origin xyz="0.4 0 0" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.3213" upper="0" velocity="3.3" effort="30"/>
  </joint>
  <link name="r_elbow_flex_link">
    <inertial>
      <mass value="1.90327"/><origin xyz="0.01014 0.00032 -0.01211"/>
      <inertia ixx="0.00346541989" ixy="4.066825e-05" ixz="0.00043171614"
               iyy="0.00441606455" iyz="-3.968914e-05" izz="0.00359156824"/>
    </inertial>
  </link>

  <joint name="r_forearm_roll_joint" type="continuous">
    <parent link="r_elbow_flex_link"/><child link="r_forearm_roll_link"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
    <axis xyz="1 0 0"/>
    <limit velocity="3.6" effort="30"/>
  </joint>
  <link name="r_forearm_roll_link">
    <inertial>
      <mass value="2.68968"/><origin xyz="0.1807269522025 -0.0001630475001 -0.008583430594"/>
      <inertia ixx="0.014684335676" ixy="5.5308864e-05" ixz="0.0009044615574"
               iyy="0.0295333636663" iyz="-1.33430102e-05" izz="0.0310133448282"/>
    </inertial>
  </link>

  <joint name="r_wrist_flex_joint" type="revolute">
    <parent link="r_forearm_roll_link"/><child link="r_wrist_flex_link"/>
    <origin xyz="0.321 0 0" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.094" upper="0" velocity="3.078" effort="10"/>
  </joint>
  <link name="r_wrist_flex_link">
    <inertial>
      <mass value="0.61402"/><origin xyz="-0.00157 0 -0.00075"/>
      <inertia ixx="0.00065165722" ixy="2.8864e-07" ixz="3.03477e-06"
               iyy="0.00019824443" iyz="-2.2645e-07" izz="0.00064450498"/>
    </inertial>
  </link>

  <joint name="r_wrist_roll_joint" type="continuous">
    <parent link="r_wrist_flex_link"/><child link="r_wrist_roll_link"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
    <axis xyz="1 0 0"/>
    <limit velocity="3.6" effort="10"/>
  </joint>
  <link name="r_wrist_roll_link">
    <inertial>
      <mass value="1.45975"/><origin xyz="0.0858388253468 6.01077582e-05 -0.0010840261004"/>
      <inertia ixx="0.0127713546313" ixy="-1.04086096e-05" ixz="-3.48142082e-05"
               iyy="0.0143978491945" iyz="7.1997918e-06" izz="0.0156220981363"/>
    </inertial>
  </link>

  <joint name="r_gripper_tool_frame_mount" type="fixed">
    <parent link="r_wrist_roll_link"/><child link="r_gripper_tool_frame"/>
    <origin xyz="0.18 0 0" rpy="0 0 0"/>
  </joint>
  <link name="r_gripper_tool_frame"/>
</robot>
