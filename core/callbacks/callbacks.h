// The built-in callbacks.
#pragma once

#include "core/train/callback.h"

extern const CallbackType checkpoint_callback, early_stopping_callback, samples_callback,
    sample_text_callback, mistakes_callback, observe_callback, trend_callback, command_callback;
extern const void *const builtin_callbacks[];
