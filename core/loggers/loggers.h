// The built-in loggers.
#pragma once

#include "core/train/journal/logger.h"

extern const LoggerType tensorboard_logger, report_logger, wandb_logger;
extern const void *const builtin_loggers[];
