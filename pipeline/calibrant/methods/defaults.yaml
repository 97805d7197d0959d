# What the rest of the library knows of particular methods. An edit here trains nothing.

# The row that others are compared with, and that the row `ensemble` pools.
baseline: vanilla

# Each method's colour and Matplotlib marker, in every figure. One that is not listed gets them from
# its name. The colours are Okabe and Ito's and Paul Tol's, which colour-blind readers tell apart.
looks:
  vanilla: ["#333333", "o"]
  l1: ["#0072B2", "s"]
  l2: ["#E69F00", "D"]
  sw1: ["#009E73", "^"]
  per: ["#D55E00", "v"]
  ensemble: ["#999933", "P"]
  vit: ["#56B4E9", "X"]
  tgp: ["#882255", "*"]
  mc_dropout: ["#CC79A7", "<"]
  sngp: ["#332288", ">"]
  duq: ["#44AA99", "p"]
  due: ["#AA4499", "h"]
  label_smoothing: ["#117733", "X"]
  focal: ["#CC6677", "p"]
  mixup: ["#6699CC", "h"]
  logit_norm: ["#997700", ">"]
  cobilir: ["#EE3377", "<"]
  gp_head: ["#004488", "P"]
  trees: ["#228833", "^"]
  logistic: ["#33BBEE", "s"]
  discriminant: ["#AA3377", "D"]
