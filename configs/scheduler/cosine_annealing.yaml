# Half a cosine, from the learning rate down to zero at the end of the run.
_target_: cosine_annealing
