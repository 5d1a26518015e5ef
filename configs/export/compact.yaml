# Half the size: float16 weights, with each batch norm folded into the layer before it.
fold_batch_norm: true
weights_dtype: float16
