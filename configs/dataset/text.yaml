# Your own text, JSON Lines or Parquet.
_target_: text
path: ???
