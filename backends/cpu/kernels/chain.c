// Runs a chain. The pieces are dealt out to *lanes*, each with its own sums of the uncut results,
// which are added up at the end. A lane's pieces run in order, so the sums do not depend on timing.
// There are more lanes than threads, and after each piece a thread moves to the free lane that is
// furthest behind, so a faster core does more.
#include "backends/cpu/kernel.h"
#include "core/base/system.h"

#include <stdatomic.h>

// Pieces differ in size by one unit at most.
typedef struct {
    Schedule schedule;
    const Kernel **kernels;
} Piece;

typedef struct {
    Kernel kernel;
    const Chain *chain;
    Piece sizes[2]; // the smaller first
    int64_t pieces;
    int lanes;
    // Scratch memory: each thread's views and piece, each lane's next piece, then the sums of each
    // lane but the first.
    int64_t piece_offset, thread_bytes, next_offset, sums_offset, sums_bytes;
    int64_t *sum_offsets; // by the chain's operand; negative for one that is no sum
} ChainKernel;

static char *sums_of(const Job *job, int lane, int operand) {
    const ChainKernel *kernel = (const ChainKernel *)job->kernel;
    if (lane == 0 || kernel->sum_offsets[operand] < 0) return job->views[operand].data;
    return job->scratch + kernel->sums_offset + (lane - 1) * kernel->sums_bytes +
           kernel->sum_offsets[operand];
}

// A thread's current piece.
typedef struct {
    const Job *job;
    int lane;
    View *views;
    char *memory; // of the piece's own buffers
    Range units;
    bool adds;
} Walk;

static void run_link(const Walk *walk, const Link *link, const Kernel *kernel) {
    const Chain *chain = ((const ChainKernel *)walk->job->kernel)->chain;
    const Instruction *instruction = kernel->instruction;
    Job job = {kernel, walk->views, walk->memory + instruction->scratch.offset, link,
               .first_row = link->rows / chain->units * walk->units.first};
    for (int i = 0; i < operand_count(instruction); i++) {
        View *view = &walk->views[i];
        Location at = instruction->locations[i];
        *view = instruction->views[i];
        if (!at.buffer) continue;
        char *start = walk->memory + at.buffer->offset;
        if (at.buffer->outside) start = sums_of(walk->job, walk->lane, link->operands[i]);
        if (at.buffer->outside) at.offset += job.first_row * link_stride(link, i);
        view->data = start + at.offset * dtype_size(view->dtype);
        job.adds |= walk->adds && link_sums(link, i);
    }
    kernel->run(&job);
}

// The spans of this run are the timeline's last.
static Span *spans_of(const Job *job, int64_t piece) {
    const ChainKernel *kernel = (const ChainKernel *)job->kernel;
    if (!job->timeline) return NULL;
    return job->timeline->spans.items + job->timeline->spans.count -
           (kernel->pieces - piece) * kernel->chain->links.count;
}

static void run_piece(const Job *job, int64_t index) {
    const ChainKernel *kernel = (const ChainKernel *)job->kernel;
    const Chain *chain = kernel->chain;
    int thread = chain->parallel ? cpu_thread(job->kernel->cpu) : 0;
    char *own = job->scratch + thread * kernel->thread_bytes;
    Walk walk = {job,
                 (int)(index % kernel->lanes),
                 (View *)own,
                 own + kernel->piece_offset,
                 share_of(chain->units, index, kernel->pieces),
                 index >= kernel->lanes};
    int64_t units = walk.units.end - walk.units.first;
    const Piece *piece = &kernel->sizes[units - chain->units / kernel->pieces];
    Span *spans = spans_of(job, index);
    for (int i = 0; i < chain->links.count; i++) {
        double began = spans ? system_seconds() : 0;
        run_link(&walk, &chain->links.items[i], piece->kernels[i]);
        if (spans)
            spans[i] =
                (Span){&chain->links.items[i].instruction, chain->parallel ? thread : ALL_THREADS,
                       (double)units / (double)chain->units, began, system_seconds()};
    }
}

enum { BUSY = INT32_MAX };

static _Atomic int64_t *next_pieces(const Job *job) {
    return (_Atomic int64_t *)(job->scratch + ((const ChainKernel *)job->kernel)->next_offset);
}

// A thread starts with the piece of its own number, whose rows it is likely to have in its cache.
static void run_lanes(void *context, int part, int parts) {
    const Job *job = context;
    const ChainKernel *kernel = (const ChainKernel *)job->kernel;
    _Atomic int64_t *next = next_pieces(job);
    for (int64_t piece = part; piece < kernel->pieces;) {
        _Atomic int64_t *lane = &next[piece % kernel->lanes];
        if (atomic_compare_exchange_strong(lane, &(int64_t){piece}, BUSY)) {
            run_piece(job, piece);
            atomic_store(lane, piece + kernel->lanes);
        }
        piece = BUSY;
        for (int i = 0; i < kernel->lanes; i++)
            piece = min_i64(piece, atomic_load(&next[i]));
    }
}

static void add_sums(void *context, int part, int parts) {
    enum { STRETCH = 1024 }; // stays in the cache while all the parts are added to it
    const Job *job = context;
    const ChainKernel *kernel = (const ChainKernel *)job->kernel;
    for (int i = 0; i < operand_count(job->kernel->instruction); i++) {
        if (kernel->sum_offsets[i] < 0) continue;
        int64_t count = job->views[i].shape.dims[0] / (int64_t)sizeof(float);
        Range stretches = share_of(ceil_div(count, STRETCH), (part + i) % parts, parts);
        for (int64_t at = stretches.first * STRETCH; at < stretches.end * STRETCH; at += STRETCH)
            for (int other = 1; other < kernel->lanes; other++)
                add_floats(job->kernel->cpu, (float *)sums_of(job, 0, i) + at,
                           (const float *)sums_of(job, other, i) + at,
                           min_i64(STRETCH, count - at));
    }
}

// The time that the adding took goes to the links, by the size of their sums.
static void record_adding(const Job *job, double began) {
    const ChainKernel *kernel = (const ChainKernel *)job->kernel;
    double per_byte = (system_seconds() - began) / (double)kernel->sums_bytes;
    for (int i = 0; i < kernel->chain->links.count; i++) {
        const Link *link = &kernel->chain->links.items[i];
        double ended = began;
        for (int j = 0; j < operand_count(&link->instruction); j++)
            if (link_sums(link, j))
                ended += per_byte * (double)job->views[link->operands[j]].shape.dims[0];
        if (ended > began)
            PUSH(job->timeline->arena, &job->timeline->spans,
                 (Span){&link->instruction, ALL_THREADS, 0, began, ended});
        began = ended;
    }
}

static void run_chain(const Job *job) {
    const ChainKernel *kernel = (const ChainKernel *)job->kernel;
    for (int64_t i = 0; job->timeline && i < kernel->pieces * kernel->chain->links.count; i++)
        PUSH(job->timeline->arena, &job->timeline->spans, (Span){0});
    for (int lane = 0; lane < kernel->lanes; lane++)
        atomic_init(&next_pieces(job)[lane], lane);
    job_share(job, job->kernel->parts, run_lanes);
    if (kernel->lanes == 1 || !kernel->sums_bytes) return;
    double began = job->timeline ? system_seconds() : 0;
    int64_t added = kernel->sums_bytes * (kernel->lanes - 1);
    job_share(job, parts_for(job->kernel->cpu, added, added / 8), add_sums);
    if (job->timeline) record_adding(job, began);
}

static void place_sums(ChainKernel *kernel, Arena *arena, const Instruction *instruction) {
    kernel->sum_offsets = NEW_ARRAY(arena, int64_t, operand_count(instruction));
    for (int i = 0; i < operand_count(instruction); i++)
        kernel->sum_offsets[i] = -1;
    for (int i = 0; i < kernel->chain->links.count; i++) {
        const Link *link = &kernel->chain->links.items[i];
        for (int j = 0; j < operand_count(&link->instruction); j++) {
            if (!link_sums(link, j)) continue;
            kernel->sum_offsets[link->operands[j]] = kernel->sums_bytes;
            kernel->sums_bytes +=
                round_up(instruction->views[link->operands[j]].shape.dims[0], BUFFER_ALIGNMENT);
        }
    }
}

// Pieces are made smaller than the cache asks for, if they are still long, so that the threads end
// together.
static void choose_pieces(ChainKernel *kernel) {
    const Chain *chain = kernel->chain;
    int64_t threads = kernel->kernel.cpu->threads, cycles = 0;
    kernel->pieces = chain->pieces;
    kernel->lanes = 1;
    if (!chain->parallel || threads == 1) return;
    for (int i = 0; i < chain->links.count; i++) {
        const Instruction *link = &chain->links.items[i].instruction;
        cycles += link->flops / 64 + shape_count(instruction_results(link)->shape) / 2;
    }
    int64_t fine = min_i64(16 * threads, cycles / (30000 + 2000 * chain->links.count));
    int64_t most =
        chain->most_pieces == chain->units ? chain->units : chain->most_pieces / threads * threads;
    kernel->pieces = min_i64(round_up(max_i64(chain->pieces, fine), threads), most);
    kernel->lanes = (int)(kernel->pieces >= 3 * threads ? threads + ceil_div(threads, 2) : threads);
}

// Returns the memory that a thread needs for it.
static int64_t prepare_piece(const Cpu *cpu, Arena *arena, const Instruction *instruction,
                             int64_t units, Piece *piece) {
    piece->schedule = chain_piece(arena, instruction, units);
    piece->kernels = NEW_ARRAY(arena, const Kernel *, piece->schedule.count);
    for (int i = 0; i < piece->schedule.count; i++) {
        Instruction *link = &piece->schedule.items[i];
        piece->kernels[i] = link->method->prepare(cpu, arena, link);
    }
    return chain_plan_piece(piece->schedule);
}

static Kernel *prepare(const Cpu *cpu, Arena *arena, Instruction *instruction) {
    const Chain *chain = instruction->attributes;
    ChainKernel *kernel = NEW(arena, ChainKernel);
    *kernel = (ChainKernel){{run_chain, cpu, instruction}, chain};
    place_sums(kernel, arena, instruction);
    choose_pieces(kernel);
    kernel->kernel.parts = (int)min_i64(kernel->lanes, cpu->threads);

    Cpu *for_links = arena_copy(arena, cpu, sizeof *cpu);
    if (chain->parallel) for_links->threads = 1;
    int64_t piece_bytes = 0, operands = 0;
    for (int i = 0; i <= (chain->units % kernel->pieces != 0); i++)
        piece_bytes = max_i64(piece_bytes,
                              prepare_piece(for_links, arena, instruction,
                                            chain->units / kernel->pieces + i, &kernel->sizes[i]));
    for (int i = 0; i < chain->links.count; i++)
        operands = max_i64(operands, operand_count(&chain->links.items[i].instruction));
    reserve_scratch(instruction, operands * (int64_t)sizeof(View));
    kernel->piece_offset = reserve_scratch(instruction, piece_bytes);
    kernel->thread_bytes = instruction->scratch.bytes;
    instruction->scratch.bytes *= chain->parallel ? cpu->threads : 1;
    kernel->next_offset = reserve_scratch(instruction, kernel->lanes * (int64_t)sizeof(int64_t));
    kernel->sums_offset = reserve_scratch(instruction, (kernel->lanes - 1) * kernel->sums_bytes);
    return &kernel->kernel;
}

const Method chain_method = {.prepare = prepare};
