// What a dataset delivers depends a little on the run that opens it: on its task, its loss and the
// weights that it starts from. A server has opened its own for its own config.
#pragma once

#include "core/data/remote/description.h"

// Fails with ERROR_CONFIG where the served data is not what the client would have made of the same
// files. `client` is the `remote` dataset that is being opened.
bool agreement_check(const Dataset *client, const Description *served, Error *error);
