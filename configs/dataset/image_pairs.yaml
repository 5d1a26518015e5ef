# Your own photos in images/, with their masks in masks/.
_target_: image_pairs
path: ???
