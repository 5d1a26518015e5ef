# DIV2K: 900 photos of about 2,000 pixels a side. It is not downloaded.
_target_: div2k
path: ???
