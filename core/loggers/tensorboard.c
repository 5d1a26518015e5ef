// The logger `tensorboard`.
#include "core/loggers/loggers.h"

static bool catch_up(Logger *logger, Error *error) {
    return true;
}

const LoggerType tensorboard_logger = {
    COMPONENT_WITHOUT_FIELDS("tensorboard", "is not built yet"),
    .catch_up = catch_up,
};
