# Ships with scikit-learn: nothing is downloaded.
name: digits
credit: Alpaydin and Kaynak, 1998, Optical Recognition of Handwritten Digits
