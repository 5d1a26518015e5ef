# Off, as for a resumed run that was started with the profiler on.
active: null
