# Cityscapes: 3,475 street scenes with masks of 19 classes. It is not downloaded.
_target_: cityscapes
path: ???
