# A language model takes past keys and values, and gives the present ones.
past: true
