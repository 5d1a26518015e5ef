// Lists the built-in callbacks.
#include "core/callbacks/callbacks.h"

const void *const builtin_callbacks[] = {
    &checkpoint_callback,  &early_stopping_callback, &samples_callback,
    &sample_text_callback, &mistakes_callback,       &observe_callback,
    &trend_callback,       &command_callback,        NULL};
