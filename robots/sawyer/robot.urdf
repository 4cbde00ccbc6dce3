<?xml version="1.0"?>
<!--
  Rethink Robotics Sawyer. Offsets, axes, limits and inertia are the figures of Rethink Robotics' description
  (Apache-2.0). Parts that move with a link, such as a gripper at its zero position, are counted in that link's
  inertia.
-->
<robot name="sawyer">
  <link name="base"/>

  <joint name="right_j0" type="revolute">
    <parent link="base"/><child link="right_l0"/>
    <origin xyz="0 0 0.08" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.0503" upper="3.0503" velocity="1.74" effort="80"/>
  </joint>
  <link name="right_l0">
    <inertial>
      <mass value="6.901"/><origin xyz="0.0200058457397 0.0084520222511 0.2019923444428"/>
      <inertia ixx="0.1444784127934" ixy="0.0044497179658" ixz="0.0176978171072"
               iyy="0.1457994031528" iyz="0.0114331373225" izz="0.0292147501012"/>
    </inertial>
  </link>

  <joint name="right_j1" type="revolute">
    <parent link="right_l0"/><child link="right_l1"/>
    <origin xyz="0.081 0.05 0.237" rpy="-1.570807663373 1.57079632679 -1.13365832e-05"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.8095" upper="2.2736" velocity="1.328" effort="80"/>
  </joint>
  <link name="right_l1">
    <inertial>
      <mass value="4.50500001"/><origin xyz="-0.0030848999932 -0.0268109999405 0.0925209997946"/>
      <inertia ixx="0.0223980100928" ixy="-0.0002398500008" ixz="-0.0002936099971"
               iyy="0.0146130100857" iyz="-0.0060874899752" izz="0.0172950100073"/>
    </inertial>
  </link>

  <joint name="right_j2" type="revolute">
    <parent link="right_l1"/><child link="right_l2"/>
    <origin xyz="0 -0.14 0.1425" rpy="1.57079632679 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.0426" upper="3.0426" velocity="1.957" effort="40"/>
  </joint>
  <link name="right_l2">
    <inertial>
      <mass value="1.74500001"/><origin xyz="-0.0001604399991 -0.0149669999142 0.1358199992217"/>
      <inertia ixx="0.0255060101867" ixy="4.4201e-06" ixz="1.49650002e-05"
               iyy="0.0253000101845" iyz="-0.0033203899797" izz="0.0034179100022"/>
    </inertial>
  </link>

  <joint name="right_j3" type="revolute">
    <parent link="right_l2"/><child link="right_l3"/>
    <origin xyz="0 -0.042 0.26" rpy="-1.57079632679 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.0439" upper="3.0439" velocity="1.957" effort="40"/>
  </joint>
  <link name="right_l3">
    <inertial>
      <mass value="2.5097"/><origin xyz="-0.0048135 -0.0281 -0.084154"/>
      <inertia ixx="0.01016" ixy="-9.7452e-06" ixz="0.00026624"
               iyy="0.0065685" iyz="0.0030316" izz="0.0069078"/>
    </inertial>
  </link>

  <joint name="right_j4" type="revolute">
    <parent link="right_l3"/><child link="right_l4"/>
    <origin xyz="0 -0.125 -0.1265" rpy="1.57079632679 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9761" upper="2.9761" velocity="3.485" effort="9"/>
  </joint>
  <link name="right_l4">
    <inertial>
      <mass value="1.11370001"/><origin xyz="-0.0018891692746 0.0068994803726 0.1340946921604"/>
      <inertia ixx="0.0135573741906" ixy="1.80823531e-05" ixz="0.0001349261175"
               iyy="0.0135556515309" iyz="0.0010560692148" izz="0.0013661068626"/>
    </inertial>
  </link>

  <joint name="right_j5" type="revolute">
    <parent link="right_l4"/><child link="right_l5"/>
    <origin xyz="0 0.031 0.275" rpy="-1.57079632679 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9761" upper="2.9761" velocity="3.485" effort="9"/>
  </joint>
  <link name="right_l5">
    <inertial>
      <mass value="1.5625"/><origin xyz="0.0061133 -0.023697 0.076416"/>
      <inertia ixx="0.0047328" ixy="0.00011526" ixz="4.6269e-05"
               iyy="0.0029676" iyz="-0.0011557" izz="0.0031762"/>
    </inertial>
  </link>

  <joint name="right_j6" type="revolute">
    <parent link="right_l5"/><child link="right_l6"/>
    <origin xyz="0 -0.11 0.1053" rpy="-1.57079632679 -0.17453 -3.14158530718"/>
    <axis xyz="0 0 1"/>
    <limit lower="-4.7124" upper="4.7124" velocity="4.545" effort="9"/>
  </joint>
  <link name="right_l6">
    <inertial>
      <mass value="0.32920001"/><origin xyz="-8.0725998e-06 0.0085837997393 -0.0049565991052"/>
      <inertia ixx="0.0003110600094" ixy="1.4671e-06" ixz="-3.8074e-07"
               iyy="0.0002155000087" iyz="-8.4432975e-06" izz="0.0003597700007"/>
    </inertial>
  </link>

  <joint name="right_hand_mount" type="fixed">
    <parent link="right_l6"/><child link="right_hand"/>
    <origin xyz="0 0 0.0245" rpy="0 0 1.570796"/>
  </joint>
  <link name="right_hand"/>
</robot>
