"""Running a study: DVC, parallel and Slurm jobs, upgrades, and checks of the machine."""
