# A token for each character of the data.
_target_: characters
