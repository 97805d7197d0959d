# For non-commercial use only. As an OOD set, only the test file is fetched.
name: svhn
credit: Netzer et al., 2011, Reading Digits in Natural Images with Unsupervised Feature Learning
downloads:
  - url: http://ufldl.stanford.edu/housenumbers/train_32x32.mat
    checksum: md5:e26dedcc434d2e4c54c9b2d4a06d8373
    splits: [train]
  - url: http://ufldl.stanford.edu/housenumbers/test_32x32.mat
    checksum: sha256:cdce80dfb2a2c4c6160906d0bd7c68ec5a99d7ca4831afa54f09182025b6a75b
    splits: [test]
