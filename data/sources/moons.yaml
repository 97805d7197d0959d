# Drawn by scikit-learn from a fixed seed: nothing is downloaded.
name: moons
credit: scikit-learn's make_moons, with a noise of 0.1
