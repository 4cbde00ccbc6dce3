<?xml version="1.0"?>
<robot name="my-arm">
  <link name="base"/>
  <link name="upper_arm"/>
  <link name="forearm"/>
  <link name="tool"/>
  <joint name="shoulder" type="revolute">
    <parent link="base"/><child link="upper_arm"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.5" upper="2.5" velocity="3" effort="20"/>
  </joint>
  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/><child link="forearm"/>
    <origin xyz="0.3 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.5" upper="2.5" velocity="3" effort="20"/>
  </joint>
  <joint name="wrist" type="fixed">
    <parent link="forearm"/><child link="tool"/>
    <origin xyz="0.25 0 0"/>
  </joint>
</robot>
