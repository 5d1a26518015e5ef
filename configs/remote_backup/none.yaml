# Off, as for a resumed run that was started with a backup.
destination: null
