name: cifar10
credit: Krizhevsky, 2009, Learning Multiple Layers of Features from Tiny Images
downloads:
  - url: https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz
    checksum: sha256:6d958be074577803d12ecdefd02955f39262c83c16fe9348329d7fe0b5c001ce
    splits: [train, test]
