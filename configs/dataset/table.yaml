# Your own table: a CSV, TSV, xlsx, JSON Lines or Parquet file, and the column to predict.
_target_: table
path: ???
target: ???
