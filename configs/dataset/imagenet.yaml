# ImageNet (ILSVRC 2012): 1.28 million photos in 1,000 classes. It is not downloaded.
_target_: imagenet
path: ???
