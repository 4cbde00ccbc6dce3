<?xml version="1.0"?>
<!--
  UFACTORY Lite 6. Offsets, axes, limits and inertia are the figures of UFACTORY's description (BSD-3-Clause). Parts
  that move with a link, such as a gripper at its zero position, are counted in that link's inertia.
-->
<robot name="lite6">
  <link name="link_base"/>

  <joint name="joint1" type="revolute">
    <parent link="link_base"/><child link="link1"/>
    <origin xyz="0 0 0.2435" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.28318530718" upper="6.28318530718" velocity="3.14" effort="50"/>
  </joint>
  <link name="link1">
    <inertial>
      <mass value="1.411"/><origin xyz="-0.00036 0.04195 -0.0025"/>
      <inertia ixx="0.00145164" ixy="-1.24e-05" ixz="6.7e-06"
               iyy="0.0008873" iyz="-0.0001255" izz="0.00131993"/>
    </inertial>
  </link>

  <joint name="joint2" type="revolute">
    <parent link="link1"/><child link="link2"/>
    <origin xyz="0 0 0" rpy="-1.570792653632 -1.57079265359 7.3464521e-06"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.61799" upper="2.61799" velocity="3.14" effort="50"/>
  </joint>
  <link name="link2">
    <inertial>
      <mass value="1.34"/><origin xyz="0.179 0 0.0584"/>
      <inertia ixx="0.0015854" ixy="6.766e-06" ixz="0.00115136"
               iyy="0.0056097" iyz="-1.14e-06" izz="0.00485"/>
    </inertial>
  </link>

  <joint name="joint3" type="revolute">
    <parent link="link2"/><child link="link3"/>
    <origin xyz="0.2002 0 0" rpy="3.14158530718 0 1.5708"/>
    <axis xyz="0 0 1"/>
    <limit lower="-0.061087" upper="5.235988" velocity="3.14" effort="32"/>
  </joint>
  <link name="link3">
    <inertial>
      <mass value="0.953"/><origin xyz="0.072 -0.0357 -0.001"/>
      <inertia ixx="0.0008861" ixy="0.00039287" ixz="-7.066e-05"
               iyy="0.0015785" iyz="2.445e-05" izz="0.00184677"/>
    </inertial>
  </link>

  <joint name="joint4" type="revolute">
    <parent link="link3"/><child link="link4"/>
    <origin xyz="0.087 -0.22761 0" rpy="1.5708 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.28318530718" upper="6.28318530718" velocity="3.14" effort="32"/>
  </joint>
  <link name="link4">
    <inertial>
      <mass value="1.284"/><origin xyz="-0.002 -0.0285 -0.0813"/>
      <inertia ixx="0.003705" ixy="2e-06" ixz="-7.17e-06"
               iyy="0.0030455" iyz="0.00093188" izz="0.0015413"/>
    </inertial>
  </link>

  <joint name="joint5" type="revolute">
    <parent link="link4"/><child link="link5"/>
    <origin xyz="0 0 0" rpy="1.5708 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.1642" upper="2.1642" velocity="3.14" effort="32"/>
  </joint>
  <link name="link5">
    <inertial>
      <mass value="0.804"/><origin xyz="0 0.01 0.0019"/>
      <inertia ixx="0.0005668" ixy="-6e-07" ixz="5.3e-06"
               iyy="0.0005077" iyz="4.8e-07" izz="0.00053"/>
    </inertial>
  </link>

  <joint name="joint6" type="revolute">
    <parent link="link5"/><child link="link6"/>
    <origin xyz="0 0.0625 0" rpy="-1.5708 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.28318530718" upper="6.28318530718" velocity="3.14" effort="20"/>
  </joint>
  <link name="link6">
    <inertial>
      <mass value="0.13"/><origin xyz="0 -0.00194 -0.0102"/>
      <inertia ixx="7.726e-05" ixy="-1e-06" ixz="-4e-07"
               iyy="8.5665e-05" iyz="6e-07" izz="0.00014814"/>
    </inertial>
  </link>

  <joint name="link_eef_mount" type="fixed">
    <parent link="link6"/><child link="link_eef"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
  </joint>
  <link name="link_eef"/>
</robot>
