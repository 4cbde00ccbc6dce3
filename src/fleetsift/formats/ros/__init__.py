"""ROS 1 bags, ROS 2 bags and MCAP files. A bag is one episode."""

from fleetsift.formats.ros.episode import read

__all__ = ["read"]
