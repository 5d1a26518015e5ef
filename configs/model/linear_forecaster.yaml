# Linear maps from each column's past to its future: the forecaster to beat.
_target_: linear_forecaster
