// The lists of built-in optimizers and schedulers.
#include "core/optim/optimizer.h"
#include "core/optim/scheduler.h"

#define OPTIMIZERS(X) \
    X(sgd)            \
    X(adam)           \
    X(adamw)          \
    X(rmsprop) X(muon)

#define SCHEDULERS(X)   \
    X(constant)         \
    X(step)             \
    X(multi_step)       \
    X(exponential)      \
    X(linear)           \
    X(cosine_annealing) \
    X(warmup_stable_decay) X(one_cycle) X(reduce_on_plateau)

#define DECLARE_OPTIMIZER(name) extern const OptimizerType name##_optimizer;
#define DECLARE_SCHEDULER(name) extern const SchedulerType name##_scheduler;
#define OPTIMIZER(name) &name##_optimizer,
#define SCHEDULER(name) &name##_scheduler,

OPTIMIZERS(DECLARE_OPTIMIZER)
SCHEDULERS(DECLARE_SCHEDULER)

const void *const builtin_optimizers[] = {OPTIMIZERS(OPTIMIZER) NULL};
const void *const builtin_schedulers[] = {SCHEDULERS(SCHEDULER) NULL};
