// Gathers instructions into chains (chain.h).
//
// One chain is open at a time. The next instruction joins it if it can. If not, it runs before the
// chain when it needs nothing from it, or waits until after it when that keeps little in memory.
// Otherwise the chain is closed.
#include "core/compile/passes.h"

// Sizes in caches. A link of a piece should touch half of one.
enum {
    LARGEST_PIECE = 8, // what a link may touch, where other links want larger pieces
    SERIAL_PIECE = 32, // what it touches when the threads share it
    ALWAYS_HELD = 4,   // the uncut memory that any chain may keep
    MOST_COPIED = 128, // the threads' copies of one link's sums
};

enum { MOST_LINKS = 1024 }; // planning a piece takes time by the square of this

typedef enum { DONE, LINKED, WAITING } State;

// The counts of pieces that suit a link, or all the links of a chain.
typedef struct {
    int64_t units;
    int64_t fewest;        // with fewer, a piece is far too large for the cache
    int64_t best;          // with that many, it fits
    int64_t most;          // with more, it has too few rows to be efficient
    int64_t bytes;         // that are cut; of a chain, the most in any link
    bool copies_are_cheap; // of the sums, one for each thread
} Fit;

typedef LIST(int) Indices;

typedef struct {
    Arena *arena;
    const Backend *backend;
    OpenedBackend device;
    Schedule from, to;
    Link *links;   // by index in `from`
    State *states; // the same
    // Of the open chain.
    Indices linked, waiting;
    Fit fit;
    int64_t cut_bytes;  // that its links touch, all together
    int64_t held_bytes; // that it keeps in memory whole, for its links or for those that wait
} Linker;

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : a;
}

// Whether row r of the operand lies in the r-th of equal parts of its buffer.
static bool rows_divide_buffer(const Instruction *instruction, int operand, int axis) {
    View view = instruction->views[operand];
    Location at = instruction->locations[operand];
    int64_t rows = view.shape.dims[axis], stride = view.strides[axis];
    view.shape.dims[axis] = 1;
    return rows * stride * dtype_size(view.dtype) == at.buffer->bytes &&
           at.offset + view_span(&view) <= stride;
}

static bool overwrites(const Instruction *instruction) {
    for (int i = instruction->input_count; i < operand_count(instruction); i++)
        if (instruction->locations[i].buffer->overwrites) return true;
    return false;
}

// Fills in the link. The fit has no units if the instruction cannot be cut.
static Fit examine(const Linker *linker, Link *link) {
    const Instruction *instruction = &link->instruction;
    RowCut cut = {NEW_ARRAY(linker->arena, int, operand_count(instruction)), 1};
    for (int i = 0; i < operand_count(instruction); i++)
        cut.axes[i] = UNCUT;
    linker->backend->cut(linker->device.self, instruction, &cut);
    link->axes = cut.axes;
    if (overwrites(instruction)) return (Fit){0};
    int64_t bytes = 0, summed = 0;
    for (int i = 0; i < operand_count(instruction); i++) {
        const Buffer *buffer = instruction->locations[i].buffer;
        if (!buffer) continue;
        if (link_sums(link, i)) summed += buffer->bytes;
        if (!link_stride(link, i)) continue;
        if (!rows_divide_buffer(instruction, i, cut.axes[i])) return (Fit){0};
        link->rows = instruction->views[i].shape.dims[cut.axes[i]];
        bytes += buffer->bytes;
    }
    int64_t most = max_i64(link->rows / cut.least_rows, 1), cache = linker->device.cache_bytes;
    int64_t copied = (linker->device.threads - 1) * summed;
    return (Fit){link->rows,
                 min_i64(bytes / (LARGEST_PIECE * cache), most),
                 ceil_div(2 * bytes, cache),
                 most,
                 bytes,
                 copied <= min_i64(bytes / 3, MOST_COPIED * cache)};
}

static Fit combined(Fit a, Fit b) {
    int64_t units = common_divisor(a.units, b.units);
    return (Fit){units,
                 max_i64(a.fewest, b.fewest),
                 max_i64(a.best, b.best),
                 min_i64(units, min_i64(a.most, b.most)),
                 max_i64(a.bytes, b.bytes),
                 a.copies_are_cheap && b.copies_are_cheap};
}

// Whole units must share out among the threads with little left over.
static bool is_parallel(const Linker *linker, Fit fit) {
    int64_t threads = linker->device.threads;
    bool even = (double)round_up(fit.units, threads) <= 1.15 * (double)fit.units;
    return fit.copies_are_cheap && fit.most >= threads && even;
}

static int64_t serial_pieces(const Linker *linker, Fit fit) {
    return min_i64(fit.most, fit.bytes / (SERIAL_PIECE * linker->device.cache_bytes));
}

// Threads that share each link gain no speed from a chain, so it has to save much memory. Nor
// does one pay whose pieces are over in less time than it takes to start a thread.
static bool is_worthwhile(const Linker *linker, Fit fit) {
    if (!fit.units || fit.fewest > fit.most) return false;
    if (!is_parallel(linker, fit)) return serial_pieces(linker, fit) >= 4;
    return fit.bytes >= linker->device.threads * linker->device.cache_bytes / 64;
}

static Instruction chain_instruction(const Linker *linker) {
    Fit fit = linker->fit;
    Chain chain = {
        .units = fit.units, .most_pieces = fit.most, .parallel = is_parallel(linker, fit)};
    chain.pieces = chain.parallel ? min_i64(fit.best, fit.most) : serial_pieces(linker, fit);
    for (int i = 0; i < linker->linked.count; i++)
        PUSH(linker->arena, &chain.links, linker->links[linker->linked.items[i]]);
    return chain_close(linker->arena, chain);
}

static void emit(Linker *linker, int index) {
    PUSH(linker->arena, &linker->to, linker->from.items[index]);
}

static void close_chain(Linker *linker) {
    if (linker->linked.count == 1) emit(linker, linker->linked.items[0]);
    if (linker->linked.count > 1) PUSH(linker->arena, &linker->to, chain_instruction(linker));
    for (int i = 0; i < linker->linked.count; i++)
        linker->states[linker->linked.items[i]] = DONE;
    for (int i = 0; i < linker->waiting.count; i++) {
        linker->states[linker->waiting.items[i]] = DONE;
        emit(linker, linker->waiting.items[i]);
    }
    linker->linked.count = linker->waiting.count = 0;
    linker->cut_bytes = linker->held_bytes = 0;
}

// What an instruction needs from the open chain.
typedef struct {
    bool rows;     // a piece of it reads the same piece of a link's result
    bool all;      // it needs the chain to have ended
    int64_t bytes; // of the links' cut results that it reads
} Need;

static bool is_summed(const Link *writer, const Buffer *buffer) {
    for (int i = 0; i < operand_count(&writer->instruction); i++)
        if (writer->instruction.locations[i].buffer == buffer && link_sums(writer, i)) return true;
    return false;
}

// A sum over the ranks overtakes nothing, so that all ranks make theirs in the same order.
static Need need_of(const Linker *linker, const Link *link) {
    Need need = {.all = overwrites(&link->instruction) || link->instruction.op == &op_all_reduce};
    for (int i = 0; i < link->instruction.input_count; i++) {
        const Buffer *buffer = link->instruction.locations[i].buffer;
        if (!buffer) continue;
        for (int writer = buffer->first; writer <= buffer->written; writer++) {
            State state = linker->states[writer];
            bool by_rows = state == LINKED && !is_summed(&linker->links[writer], buffer);
            need.rows |= by_rows;
            need.all |= state != DONE && (!by_rows || !link_stride(link, i));
            if (by_rows && writer == buffer->first) need.bytes += buffer->bytes;
        }
    }
    return need;
}

static bool touches(const Instruction *instruction, const Buffer *buffer) {
    for (int i = 0; i < operand_count(instruction); i++)
        if (instruction->locations[i].buffer == buffer) return true;
    return false;
}

static bool shares_rows(const Linker *linker, const Link *link) {
    const Instruction *latest = &linker->from.items[linker->linked.items[linker->linked.count - 1]];
    for (int i = 0; i < link->instruction.input_count; i++) {
        const Buffer *buffer = link->instruction.locations[i].buffer;
        if (buffer && link_stride(link, i) && touches(latest, buffer)) return true;
    }
    return false;
}

// Packed weights and the threads' sums are all in memory for as long as the chain runs.
static int64_t uncut_bytes(const Linker *linker, const Link *link, Fit chain) {
    int64_t bytes = 0, copies = is_parallel(linker, chain) ? linker->device.threads - 1 : 0;
    for (int i = 0; i < operand_count(&link->instruction); i++) {
        const Buffer *buffer = link->instruction.locations[i].buffer;
        if (!buffer || link_stride(link, i)) continue;
        bytes += buffer->bytes * (!buffer->variable + link_sums(link, i) * copies);
    }
    return bytes;
}

// `chain` is the fit of all the links, with this one.
static void add_link(Linker *linker, int index, Fit own, Fit chain) {
    PUSH(linker->arena, &linker->linked, index);
    linker->states[index] = LINKED;
    linker->fit = chain;
    linker->cut_bytes += own.bytes;
    linker->held_bytes += uncut_bytes(linker, &linker->links[index], chain);
}

// To keep a huge value out of memory, a chain gives up pieces that fit the cache, and threads that
// work side by side.
static bool join(Linker *linker, int index, Fit fit, Need need) {
    const Link *link = &linker->links[index];
    if (linker->linked.count == MOST_LINKS) return false;
    if (!fit.units || need.all || !(need.rows || shares_rows(linker, link))) return false;
    int64_t cache = linker->device.cache_bytes;
    bool huge = need.bytes >= SERIAL_PIECE * cache;
    if (huge) fit.fewest = min_i64(fit.fewest, linker->fit.most);
    Fit both = combined(linker->fit, fit);
    int64_t room = max_i64(ALWAYS_HELD * cache, (linker->cut_bytes + fit.bytes) / 3);
    if (!is_worthwhile(linker, both) ||
        linker->held_bytes + uncut_bytes(linker, link, both) > room ||
        (!huge && is_parallel(linker, both) != is_parallel(linker, linker->fit)))
        return false;
    add_link(linker, index, fit, both);
    return true;
}

// Returns false if the chain must be closed first: for the sake of a new chain that is not tiny
// beside it, or because waiting would push the values that the instruction reads out of the caches.
static bool place_by_open_chain(Linker *linker, int index, Fit fit) {
    Need need = need_of(linker, &linker->links[index]);
    if (join(linker, index, fit, need)) return true;
    if (is_worthwhile(linker, fit) && fit.bytes >= linker->fit.bytes / 8) return false;
    if (!need.rows && !need.all) {
        emit(linker, index);
        return true;
    }
    if (need.bytes > linker->device.threads * linker->device.cache_bytes / 2) return false;
    PUSH(linker->arena, &linker->waiting, index);
    linker->states[index] = WAITING;
    linker->held_bytes += need.bytes;
    return true;
}

Schedule pass_link(Arena *arena, Schedule schedule, const Backend *backend, OpenedBackend device) {
    schedule_find_lifetimes(schedule);
    Linker linker = {arena,
                     backend,
                     device,
                     schedule,
                     .links = NEW_ARRAY(arena, Link, schedule.count),
                     .states = NEW_ARRAY(arena, State, schedule.count)};
    for (int i = 0; i < schedule.count; i++) {
        linker.links[i].instruction = schedule.items[i];
        Fit fit = examine(&linker, &linker.links[i]);
        if (linker.linked.count && place_by_open_chain(&linker, i, fit)) continue;
        close_chain(&linker);
        if (is_worthwhile(&linker, fit))
            add_link(&linker, i, fit, fit);
        else
            emit(&linker, i);
    }
    close_chain(&linker);
    return linker.to;
}
