# ImageNet-1K needs an agreement with its publishers, so it has no download. Set data.path to your copy.
name: imagenet
credit: Russakovsky et al., 2015
