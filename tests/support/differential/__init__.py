"""Random trials that hold fleetcrew's answers against a real control plane."""
