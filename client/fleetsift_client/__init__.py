"""The robot's side of fleetsift."""
