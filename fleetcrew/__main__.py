from fleetcrew.cli import main

main(prog_name="fleetcrew")
