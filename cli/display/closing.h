// What a finished run says last: how long it took, its best value, and what to type next.
#pragma once

#include "core/train/setup/setup.h"

void say_closing(Arena *arena, const Setup *setup, const char *folder);
