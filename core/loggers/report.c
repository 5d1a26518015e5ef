// The logger `report`.
#include "core/loggers/loggers.h"

static bool catch_up(Logger *logger, Error *error) {
    return true;
}

const LoggerType report_logger = {
    COMPONENT_WITHOUT_FIELDS("report", "is not built yet"),
    .catch_up = catch_up,
};
