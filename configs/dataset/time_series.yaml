# Your own series: a CSV, xlsx, JSON Lines or Parquet file with a row for each moment.
_target_: time_series
path: ???
input_length: ???
horizon: ???
