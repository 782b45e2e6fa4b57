"""What a node costs. `fleetcrew.prices` fetches the lists that are used here."""
