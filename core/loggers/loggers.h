// The built-in loggers.
#pragma once

#include "core/train/journal/logger.h"

extern const LoggerType tensorboard_logger, report_logger, wandb_logger;
extern const void *const builtin_loggers[];

// Among the processes that are forked from now on: once one has waited for W&B in vain, the next
// wait only briefly, until one gets through.
void wandb_share_outages(void);
