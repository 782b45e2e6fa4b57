"""A real kubelet on a made-up NUMA machine, and the trials that hold `hints` against it."""
