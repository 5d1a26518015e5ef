// Sorts spans by instruction, and adds them up.
#include "core/profile/tally.h"

#include "core/profile/describe.h"

#include <stdlib.h>

void work_add(Work *total, Work work) {
    total->seconds += work.seconds;
    total->calls += work.calls;
    total->flops += work.flops;
    total->bytes_read += work.bytes_read;
    total->bytes_written += work.bytes_written;
}

static int compare_times(const Span *a, const Span *b) {
    return (a->began > b->began) - (a->began < b->began);
}

static int compare_instructions(const Span *a, const Span *b) {
    uintptr_t first = (uintptr_t)a->instruction, second = (uintptr_t)b->instruction;
    return (first > second) - (first < second);
}

static int by_instruction(const void *a, const void *b) {
    int order = compare_instructions(a, b);
    return order ? order : compare_times(a, b);
}

// On a coarse clock neighbours begin together, and a schedule holds them in order.
static int by_first_run(const void *a, const void *b) {
    const Span *first = ((const Tally *)a)->spans, *second = ((const Tally *)b)->spans;
    int order = compare_times(first, second);
    return order ? order : compare_instructions(first, second);
}

static Work sum_spans(const Recording *recording, const Tally *tally) {
    double seconds = 0, calls = 0;
    for (int i = 0; i < tally->span_count; i++) {
        Span span = tally->spans[i];
        seconds +=
            (span.ended - span.began) / (span.thread == ALL_THREADS ? 1 : recording->threads);
        calls += span.share;
    }
    calls /= recording->steps.count;
    Traffic traffic = describe_traffic(tally->instruction);
    return (Work){seconds / recording->steps.count, calls,
                  calls * (double)tally->instruction->flops, calls * (double)traffic.read,
                  calls * (double)traffic.written};
}

TallyList tally_instructions(Arena *arena, const Recording *recording) {
    int count = recording->timeline->spans.count;
    Span *spans = arena_copy(arena, recording->timeline->spans.items, sizeof(Span) * (size_t)count);
    qsort(spans, (size_t)count, sizeof(Span), by_instruction);
    TallyList tallies = {0};
    for (int first = 0, end = 0; first < count; first = end) {
        const Instruction *instruction = spans[first].instruction;
        while (end < count && spans[end].instruction == instruction)
            end++;
        Tally tally = {instruction, describe_kernel(arena, instruction),
                       describe_shapes(arena, instruction), .spans = spans + first,
                       .span_count = end - first};
        tally.work = sum_spans(recording, &tally);
        PUSH(arena, &tallies, tally);
    }
    if (tallies.count) qsort(tallies.items, (size_t)tallies.count, sizeof(Tally), by_first_run);
    return tallies;
}
