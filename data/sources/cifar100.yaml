name: cifar100
credit: Krizhevsky, 2009, Learning Multiple Layers of Features from Tiny Images
downloads:
  - url: https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz
    checksum: sha256:85cd44d02ba6437773c5bbd22e183051d648de2e7d6b014e1ef29b855ba677a7
    splits: [train, test]
