// Recorded episodes as samples: an observation, and the actions that followed it.
#pragma once

#include "core/data/environments/environment.h"

// Adds `target` to the signature, and makes the splits of the dataset's file, or of that many
// episodes of the world's expert. Whole episodes are held out for validation.
bool demonstrations_open(Dataset *dataset, int64_t expert_episodes, Error *error);
