<?xml version="1.0"?>
<!--
  UFACTORY xArm 7. Offsets, axes, limits and inertia are the figures of UFACTORY's description (BSD-3-Clause), by
  way of example-robot-data 6.0.0 (BSD-2-Clause). Parts that move with a link, such as a gripper at its zero
  position, are counted in that link's inertia.
-->
<robot name="xarm7">
  <link name="link_base"/>

  <joint name="joint1" type="revolute">
    <parent link="link_base"/><child link="link1"/>
    <origin xyz="0 0 0.267" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.28318530718" upper="6.28318530718" velocity="3.14" effort="50"/>
  </joint>
  <link name="link1">
    <inertial>
      <mass value="2.382"/><origin xyz="-0.0002 0.02905 -0.01233"/>
      <inertia ixx="0.0056905" ixy="-1.579e-05" ixz="5.125e-06"
               iyy="0.0049566" iyz="-0.000873378" izz="0.003316654"/>
    </inertial>
  </link>

  <joint name="joint2" type="revolute">
    <parent link="link1"/><child link="link2"/>
    <origin xyz="0 0 0" rpy="-1.5708 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.059" upper="2.0944" velocity="3.14" effort="50"/>
  </joint>
  <link name="link2">
    <inertial>
      <mass value="1.869"/><origin xyz="0.00022 -0.12856 0.01735"/>
      <inertia ixx="0.0095989" ixy="1.541e-06" ixz="5.56e-06"
               iyy="0.00382472" iyz="-0.00317156" izz="0.007565669"/>
    </inertial>
  </link>

  <joint name="joint3" type="revolute">
    <parent link="link2"/><child link="link3"/>
    <origin xyz="0 -0.293 0" rpy="1.5708 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.28318530718" upper="6.28318530718" velocity="3.14" effort="30"/>
  </joint>
  <link name="link3">
    <inertial>
      <mass value="1.6383"/><origin xyz="0.0466 -0.02463 -0.00768"/>
      <inertia ixx="0.00310955" ixy="0.00030837" ixz="-0.00058453"
               iyy="0.00264483" iyz="0.000338893" izz="0.0026624"/>
    </inertial>
  </link>

  <joint name="joint4" type="revolute">
    <parent link="link3"/><child link="link4"/>
    <origin xyz="0.0525 0 0" rpy="1.5708 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-0.19198" upper="3.927" velocity="3.14" effort="30"/>
  </joint>
  <link name="link4">
    <inertial>
      <mass value="1.7269"/><origin xyz="0.07047 -0.11575 0.012"/>
      <inertia ixx="0.005889" ixy="0.00137112" ixz="0.00088143"
               iyy="0.00359703" iyz="-0.001762155" izz="0.00543244"/>
    </inertial>
  </link>

  <joint name="joint5" type="revolute">
    <parent link="link4"/><child link="link5"/>
    <origin xyz="0.0775 -0.3425 0" rpy="1.5708 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.28318530718" upper="6.28318530718" velocity="3.14" effort="30"/>
  </joint>
  <link name="link5">
    <inertial>
      <mass value="1.3203"/><origin xyz="-0.00032 0.01604 -0.026"/>
      <inertia ixx="0.00534665" ixy="1.5117e-05" ixz="-3.69e-07"
               iyy="0.0049779" iyz="-0.00022132" izz="0.0013624"/>
    </inertial>
  </link>

  <joint name="joint6" type="revolute">
    <parent link="link5"/><child link="link6"/>
    <origin xyz="0 0 0" rpy="1.5708 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-1.69297" upper="3.14159265359" velocity="3.14" effort="20"/>
  </joint>
  <link name="link6">
    <inertial>
      <mass value="1.325"/><origin xyz="0.06469 0.03278 0.02141"/>
      <inertia ixx="0.0014745" ixy="-0.000488" ixz="0.0002953"
               iyy="0.0019037" iyz="0.00014749" izz="0.0023652"/>
    </inertial>
  </link>

  <joint name="joint7" type="revolute">
    <parent link="link6"/><child link="link7"/>
    <origin xyz="0.076 0.097 0" rpy="-1.5708 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.28318530718" upper="6.28318530718" velocity="3.14" effort="20"/>
  </joint>
  <link name="link7">
    <inertial>
      <mass value="0.17"/><origin xyz="0 -0.00677 -0.01098"/>
      <inertia ixx="9.3e-05" ixy="0" ixz="0"
               iyy="5.87e-05" iyz="-3.6e-06" izz="0.000132"/>
    </inertial>
  </link>

  <joint name="link_eef_mount" type="fixed">
    <parent link="link7"/><child link="link_eef"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
  </joint>
  <link name="link_eef"/>
</robot>
