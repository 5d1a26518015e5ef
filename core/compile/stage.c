// Joins the maps on both sides of a reduction into one staged map (schedule.h), so that a norm or a
// softmax reads each row from memory once.
//
// The groups after a reduction are looked at in turn. One joins if it can; if not, it moves ahead
// of the staged map when it needs nothing from it, and otherwise behind it.
#include "core/compile/passes.h"

enum {
    LOOK_AHEAD = 12, // groups, after the last that joined
    ENOUGH_ROWS = 128,
    SHORT_ROW = 4096,
    SMALL_TENSOR = 1 << 18,
};

typedef enum { APART, STAGED, BEHIND } Role;

typedef struct {
    Arena *arena;
    const int *readers; // by node id
    Role *roles;        // likewise
    Group map;
} Stager;

static bool is_reduction(Tensor node) {
    return node->op->kind == OP_REDUCTION;
}

// The threads that share a row can only wait for each other in small numbers, so the rows must be
// many or short. Unless they are dense, they must be few enough to stay in a cache.
static bool has_fit_rows(Tensor reduction) {
    Tensor x = reduction->inputs[0];
    int64_t count = shape_count(x->shape), rows = shape_count(reduction->shape);
    bool is_dense = false;
    for (int axis = 0; axis < x->shape.rank; axis++)
        is_dense |= reduction->shape.dims[axis] < x->shape.dims[axis] && x->strides[axis] == 1;
    bool is_short = count <= rows * SHORT_ROW;
    return count > rows &&
           (is_dense ? is_short || rows >= ENOUGH_ROWS : is_short && count <= SMALL_TENSOR);
}

static bool runs_across(const Stager *stager, Tensor node) {
    return is_reduction(node) && !(shape_equal(node->inputs[0]->shape, stager->map.shape) &&
                                   shape_equal(node->shape, stager->map.rows->shape));
}

// A reduction across the rows is complete only when the map is.
static void take(Stager *stager, Tensor node) {
    PUSH(stager->arena, &stager->map.nodes, node);
    stager->roles[node->id] = runs_across(stager, node) ? BEHIND : STAGED;
}

static Role role_of(const Stager *stager, const Group *group) {
    bool fits = group->is_map && !group->rows &&
                stager->map.nodes.count + group->nodes.count <= MAX_MAP_NODES;
    bool is_whole = shape_equal(group->shape, stager->map.shape), needs = false;
    fits &= is_whole || shape_equal(group->shape, stager->map.rows->shape);
    for (int i = 0; i < group->nodes.count; i++) {
        Tensor node = group->nodes.items[i];
        // Such a reduction is left behind, and its input must not be stored for it alone.
        if (is_whole && runs_across(stager, node)) fits &= stager->readers[node->inputs[0]->id] > 1;
        for (int j = 0; j < node->input_count; j++) {
            Tensor x = node->inputs[j];
            if (!x) continue;
            Tensor root = view_root(x);
            Role role = stager->roles[root->op == &op_result ? root->inputs[0]->id : root->id];
            needs |= role != APART;
            fits &= role == APART || (role == STAGED && root == x);
        }
    }
    return !needs ? APART : fits ? STAGED : BEHIND;
}

// Takes what it can of the group, and returns the rest.
static Group join(Stager *stager, Group group) {
    Group rest = {.shape = group.shape, .is_map = true};
    for (int i = 0; i < group.nodes.count; i++) {
        Tensor node = group.nodes.items[i];
        if (runs_across(stager, node))
            PUSH(stager->arena, &rest.nodes, node);
        else
            take(stager, node);
    }
    return rest;
}

static void set_roles(Stager *stager, const Group *group, Role role) {
    for (int i = 0; i < group->nodes.count; i++)
        stager->roles[group->nodes.items[i]->id] = role;
}

// Reorders the `count` groups, of which the first has the reduction. Some may be left empty.
static bool stage_around(Stager *stager, Tensor reduction, Group *groups, int count) {
    stager->map = (Group){.shape = groups->shape, .is_map = true, .rows = reduction};
    for (int i = 0; i < groups->nodes.count; i++)
        take(stager, groups->nodes.items[i]);
    GroupList ahead = {0}, behind = {0};
    int last = 0, next = 1, aheads = 0, behinds = 0;
    for (; next < count && next <= last + LOOK_AHEAD; next++) {
        Group group = groups[next];
        // All ranks must make their sums in the same order.
        if (group.nodes.count && group.nodes.items[0]->op == &op_all_reduce) break;
        Role role = role_of(stager, &group);
        int taken = stager->map.nodes.count;
        if (role == STAGED) group = join(stager, group);
        if (role != APART) set_roles(stager, &group, BEHIND);
        PUSH(stager->arena, role == APART ? &ahead : &behind, group);
        if (stager->map.nodes.count == taken) continue;
        last = next;
        aheads = ahead.count;
        behinds = behind.count;
    }
    for (int i = 0; i < next; i++)
        set_roles(stager, &groups[i], APART);
    if (!last) return false;
    for (int i = 0; i < aheads; i++)
        *groups++ = ahead.items[i];
    *groups++ = stager->map;
    for (int i = 0; i < behinds; i++)
        *groups++ = behind.items[i];
    return true;
}

static bool stage_first(Stager *stager, Group *groups, int count) {
    for (int i = 0; i < groups->nodes.count && !groups->rows; i++) {
        Tensor node = groups->nodes.items[i];
        if (is_reduction(node) && has_fit_rows(node) && stage_around(stager, node, groups, count))
            return true;
    }
    return false;
}

GroupList pass_stage(Arena *arena, const Graph *graph, GroupList groups) {
    Stager stager = {arena, graph_count_readers(arena, graph),
                     NEW_ARRAY(arena, Role, graph->nodes.count)};
    GroupList staged = {0};
    for (int i = 0; i < groups.count;) {
        if (stage_first(&stager, &groups.items[i], groups.count - i)) continue;
        if (groups.items[i].nodes.count) PUSH(arena, &staged, groups.items[i]);
        i++;
    }
    return staged;
}
