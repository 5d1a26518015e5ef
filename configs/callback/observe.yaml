# @package callbacks
# Logs the norms and histograms of every parameter, its gradient and its update.
observe: {weights: "*", gradients: "*", updates: "*", statistics: [norm, histogram]}
