// Finds where in a journal to go on, from the last line of history that W&B has.
//
// A resume cuts the journal back to its checkpoint, and logs the steps since then again. If the
// step of W&B's last line comes out as before, the run is repeating itself, and those steps are
// passed over. Otherwise all of them are sent. Until the run is that far, they wait.
#pragma once

#include "core/loggers/wandb/lines.h"

// Moves `*place` past what W&B has. Returns whether that is settled; if not, call it again with
// that place once the journal has grown.
bool place_find(const char *folder, Mark mark, bool has_ended, JournalPlace *place);
