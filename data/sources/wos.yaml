name: wos
credit: Kowsari et al., 2017, HDLTex
downloads:
  - url: https://data.mendeley.com/public-files/datasets/9rw3vkcfy4/files/c9ea673d-5542-44c0-ab7b-f1311f7d61df/file_downloaded
    checksum: sha256:b787d484bff88b0dcdb3fa291d06ec9d2f025dc2a67ce1045d0c688cd96ccf8a
    splits: [train, test]
