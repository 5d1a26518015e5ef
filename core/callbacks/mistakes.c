// The callback `mistakes`.
#include "core/callbacks/callbacks.h"

static bool open_callback(Callback *callback, Progress *progress, Error *error) {
    return true;
}

const CallbackType mistakes_callback = {
    COMPONENT_WITHOUT_FIELDS("mistakes", "is not built yet"),
    .open = open_callback,
};
