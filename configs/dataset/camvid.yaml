# CamVid: 701 street scenes with masks of 11 classes. It is not downloaded.
_target_: camvid
path: ???
