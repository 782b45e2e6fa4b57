"""Would a whole release run: its workloads together, and their rollouts."""
