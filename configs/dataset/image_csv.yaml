# Your own photos, listed in a CSV file with their classes or numbers.
_target_: image_csv
path: ???
