name: 20newsgroups
credit: Lang, 1995, NewsWeeder
downloads:
  - url: https://ndownloader.figshare.com/files/5975967
    checksum: sha256:8f1b2514ca22a5ade8fbb9cfa5727df95fa587f4c87b786e15c759fa66d95610
    splits: [train, test]
