// Refuses settings that would silently do nothing. Each check comes as early as it can, since
// opening the data and compiling take time.
#pragma once

#include "core/train/setup/setup.h"

bool idle_check_config(Arena *arena, const Config *config, Error *error);
// Once the datasets are open.
bool idle_check_data(const Setup *setup, Error *error);
// Once the steps are compiled.
bool idle_check_program(const Setup *setup, Error *error);
