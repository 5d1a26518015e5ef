// The logger `wandb`.
#include "core/loggers/loggers.h"

static bool catch_up(Logger *logger, Error *error) {
    return true;
}

const LoggerType wandb_logger = {
    COMPONENT_WITHOUT_FIELDS("wandb", "is not built yet"),
    .catch_up = catch_up,
};
