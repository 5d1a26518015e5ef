// Lists the built-in loggers.
#include "core/loggers/loggers.h"

const void *const builtin_loggers[] = {&tensorboard_logger, &report_logger, &wandb_logger, NULL};
