// Finds the formulas of the vector loops in a map's program.
#include "backends/cpu/kernels/map_code.h"

enum { LONGEST_FORMULA = 64 }; // in ops

typedef struct {
    const MapProgram *program;
    const char *at; // in the formula
    Call call;
    int done[LONGEST_FORMULA], done_count; // the steps that the loop does; some twice
} Match;

static bool match_step(Match *match, int index);

static bool match_arguments(Match *match, const MapStep *step, bool swapped) {
    for (int i = 0; i < step->argument_count; i++) {
        match->at += strspn(match->at, "(, ");
        if (!match_step(match, step->arguments[swapped ? 1 - i : i])) return false;
    }
    match->at++;
    return true;
}

static bool match_step(Match *match, int index) {
    const MapStep *step = &match->program->steps.items[index];
    const char *name = match->at;
    size_t length = strcspn(name, "(,)");
    match->at += length;
    if (length == 1) {
        int *argument = &match->call.arguments[name[0] - 'a'];
        if (*argument < 0) *argument = index;
        return *argument == index;
    }
    if (strncmp(step->op->name, name, length) != 0 || step->op->name[length]) return false;
    if (match->done_count == LONGEST_FORMULA) return false;
    match->done[match->done_count++] = index;
    Match before = *match;
    if (match_arguments(match, step, false)) return true;
    *match = before;
    return (step->op == &op_add || step->op == &op_mul) && match_arguments(match, step, true);
}

static bool is_done(const Match *match, int step) {
    for (int i = 0; i < match->done_count; i++)
        if (match->done[i] == step) return true;
    return false;
}

// Doing it twice costs less than storing and loading it.
static bool is_trivial(const MapProgram *program, int index) {
    const MapStep *steps = program->steps.items, *step = &steps[index];
    return (step->op == &op_sub || step->op == &op_mul) &&
           !steps[step->arguments[0]].argument_count && !steps[step->arguments[1]].argument_count;
}

static bool is_used_elsewhere(const Match *match, int step, int last) {
    for (int i = step + 1; i < last; i++) {
        const MapStep *reader = &match->program->steps.items[i];
        for (int j = 0; j < reader->argument_count; j++)
            if (reader->arguments[j] == step && !is_done(match, i)) return true;
    }
    return false;
}

static bool repeats_work(const Match *match, const bool *wanted) {
    for (int i = 1; i < match->done_count; i++) {
        int step = match->done[i];
        if (wanted[step] ||
            (is_used_elsewhere(match, step, match->done[0]) && !is_trivial(match->program, step)))
            return true;
    }
    return false;
}

Call map_match(const Isa *isa, const MapProgram *program, int step, const bool *wanted) {
    Match best = {0};
    for (int i = 0; i < isa->element->count; i++) {
        const Loop *loop = &isa->element->loops[i];
        if (loop->formula[0] != program->steps.items[step].op->name[0]) continue;
        Match match = {program, loop->formula, {loop}};
        memset(match.call.arguments, -1, sizeof match.call.arguments);
        if (match_step(&match, step) && match.done_count > best.done_count &&
            !repeats_work(&match, wanted))
            best = match;
    }
    return best.call;
}
