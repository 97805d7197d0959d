# What the rest of the library knows of particular methods. An edit here trains nothing.

# The row that others are compared with, and that the row `ensemble` pools.
baseline: vanilla

# Each method's colour and Matplotlib marker. A method that is not listed gets free ones, and so does
# one whose colour or marker a method higher up in this list has taken in the same study.
looks:
  vanilla: ["#333333", "o"]
  l1: ["#0072B2", "s"]
  l2: ["#E69F00", "D"]
  sw1: ["#009E73", "^"]
  per: ["#D55E00", "v"]
  ensemble: ["#666633", "P"]
  vit: ["#56B4E9", "X"]
  tgp: ["#AA3377", "*"]
  mc_dropout: ["#CC79A7", "<"]
  sngp: ["#004488", ">"]
  duq: ["#EECC66", "p"]
  due: ["#661100", "h"]
  label_smoothing: ["#004488", ">"]
  focal: ["#EECC66", "p"]
  mixup: ["#661100", "h"]
  swag: ["#004488", ">"]
  evidential: ["#661100", "h"]
  batch_ensemble: ["#009E73", "^"]
  trees: ["#009E73", "^"]
  logistic: ["#0072B2", "s"]
  discriminant: ["#AA3377", "*"]
