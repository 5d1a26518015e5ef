# @package callbacks
# Writes a sheet of pictures to the run's samples/ after each epoch.
samples: {}
