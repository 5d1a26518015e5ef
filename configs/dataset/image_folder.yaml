# Your own photos: a folder or archive of CLASS/*, or of train/ and val/ that hold those.
_target_: image_folder
path: ???
