# A stand-in for presets whose data cannot be downloaded. Set data.path to your own.
name: own
credit: yours
