# FineWeb-Edu: educational web pages.
_target_: fineweb_edu
