# An OOD set for the moons, drawn from a fixed seed: nothing is downloaded.
name: ring
credit: Points at a distance of 3 to 4 from the centre of the moons
