// A table seen from above, with two coloured blocks and a round pusher. An instruction says which
// block to push which way. The only reward is 1, for doing that without disturbing the other.
#include "core/data/environments/simulator.h"

#include "core/base/random.h"

#include <stdio.h>

enum { PIXELS = 32, TEXT_BYTES = 40, COLORS = 3, WAYS = 4 };

// Lengths are shares of the table's side. y grows downwards, as in the picture.
static const double half_block = 0.07, pusher_radius = 0.05, top_speed = 0.05;
static const double far_enough = 0.2, most_drift = 0.1, most_disturbance = 0.03;
static const double clearance = 0.17; // from a block's centre, at which the pusher passes it

typedef struct {
    double x, y;
} Point;

typedef struct {
    Point pusher, blocks[2], origins[2]; // the first block is the one that is named
    double colors[2], way;               // indices
} Table;

typedef struct {
    const char *name;
    uint8_t rgb[3];
} Color;

static const Color colors[COLORS] = {
    {"red", {230, 50, 40}}, {"green", {50, 200, 70}}, {"blue", {50, 90, 240}}};

static const struct {
    const char *name;
    Point along;
} ways[WAYS] = {
    {"to the left", {-1, 0}}, {"to the right", {1, 0}}, {"up", {0, -1}}, {"down", {0, 1}}};

typedef struct {
    WorldFields world;
    int64_t expert_episodes;
    bool swap_instructions;
} PushBlocks;

static const Field fields[] = {
    FIELD_INCLUDE(PushBlocks, world, world_fields),
    FIELD_INT(PushBlocks, expert_episodes, null,
              "for behavior_cloning: so many demonstrations by a scripted expert", .min = 1,
              .max = 100000),
    FIELD_BOOL(PushBlocks, swap_instructions, false,
               "show an instruction for the other block, as a test that a policy reads them"),
    {0},
};

static Point moved(Point from, Point along, double distance) {
    return (Point){from.x + distance * along.x, from.y + distance * along.y};
}

static Point between(Point from, Point to) {
    return moved(to, from, -1);
}

static double dot(Point a, Point b) {
    return a.x * b.x + a.y * b.y;
}

static double length_of(Point a) {
    return sqrt(dot(a, a));
}

static Point across(Point along) {
    return (Point){-along.y, along.x};
}

static double distance_to_path(Point point, Point from, Point to) {
    Point path = between(from, to);
    double share = clamp(dot(between(from, point), path) / fmax(dot(path, path), 1e-12), 0, 1);
    return length_of(between(moved(from, path, share), point));
}

// Whether either block could be pushed that way, so that the scene does not tell which is meant.
static bool is_fair(const Table *table) {
    Point along = ways[(int)table->way].along;
    for (int i = 0; i < 2; i++) {
        Point own = table->blocks[i];
        if (length_of(between(own, table->pusher)) < clearance ||
            distance_to_path(table->blocks[!i], moved(own, along, -clearance),
                             moved(own, along, far_enough)) < 0.25)
            return false;
    }
    return length_of(between(table->blocks[0], table->blocks[1])) > 2 * clearance;
}

static Point draw_point(uint64_t key, uint64_t *draws, double margin) {
    *draws += 2;
    return (Point){draw_between(key, *draws - 2, margin, 1 - margin),
                   draw_between(key, *draws - 1, margin, 1 - margin)};
}

static void start(const void *self, double *state, uint64_t key, Error *error) {
    Table *table = (Table *)state;
    table->way = floor(draw_between(key, 0, 0, WAYS));
    for (int i = 0; i < 2; i++)
        table->colors[i] = (double)random_permute(random_derive(key, 0), i, COLORS);
    uint64_t draws = 1;
    do {
        table->pusher = draw_point(key, &draws, pusher_radius);
        for (int i = 0; i < 2; i++)
            table->origins[i] = table->blocks[i] = draw_point(key, &draws, 0.25);
    } while (!is_fair(table));
}

// The block gives way along the line from the pusher's centre to its nearest point.
static void push(Point pusher, Point *block) {
    Point nearest = {clamp(pusher.x, block->x - half_block, block->x + half_block),
                     clamp(pusher.y, block->y - half_block, block->y + half_block)};
    Point line = between(pusher, nearest);
    double gap = length_of(line);
    if (gap > 0 && gap < pusher_radius) *block = moved(*block, line, pusher_radius / gap - 1);
}

static Effect step(const void *self, double *state, const float *action, Error *error) {
    enum { PARTS = 2 }; // each is shorter than the pusher's radius
    Table *table = (Table *)state;
    for (int part = 0; part < PARTS; part++) {
        Point to = moved(table->pusher, (Point){action[0], action[1]}, top_speed / PARTS);
        table->pusher = (Point){clamp(to.x, 0, 1), clamp(to.y, 0, 1)};
        for (int i = 0; i < 2; i++)
            push(table->pusher, &table->blocks[i]);
    }
    Point along = ways[(int)table->way].along, shift = between(table->origins[0], table->blocks[0]);
    bool spoiled = length_of(between(table->origins[1], table->blocks[1])) > most_disturbance ||
                   fabs(dot(shift, across(along))) > most_drift || dot(shift, along) < -most_drift;
    bool succeeded = !spoiled && dot(shift, along) >= far_enough;
    return (Effect){succeeded, spoiled || succeeded ? EPISODE_TERMINATED : EPISODE_GOES_ON,
                    succeeded};
}

// Edges are shaded by how much of a pixel they cover, which shows places finer than a pixel.
static void paint(uint8_t *picture, Point centre, double size, bool is_round, const uint8_t *rgb) {
    Point at = {centre.x * PIXELS - 0.5, centre.y * PIXELS - 0.5};
    double reach = size * PIXELS + 0.5;
    for (int y = (int)fmax(0, ceil(at.y - reach)); y < fmin(PIXELS, at.y + reach); y++) {
        for (int x = (int)fmax(0, ceil(at.x - reach)); x < fmin(PIXELS, at.x + reach); x++) {
            Point off = {fabs(x - at.x), fabs(y - at.y)};
            double cover = is_round ? clamp(reach - length_of(off), 0, 1)
                                    : clamp(reach - off.x, 0, 1) * clamp(reach - off.y, 0, 1);
            uint8_t *pixel = picture + 3 * (y * PIXELS + x);
            for (int c = 0; c < 3; c++)
                pixel[c] = (uint8_t)(pixel[c] + cover * (rgb[c] - pixel[c]) + 0.5);
        }
    }
}

static void observe(const void *self, const double *state, void *const *seen, Error *error) {
    const Table *table = (const Table *)state;
    memset(seen[0], 30, PIXELS * PIXELS * 3);
    for (int i = 0; i < 2; i++)
        paint(seen[0], table->blocks[i], half_block, false, colors[(int)table->colors[i]].rgb);
    paint(seen[0], table->pusher, pusher_radius, true, (uint8_t[]){240, 240, 240});

    char text[TEXT_BYTES] = "";
    int named = (int)table->colors[((const PushBlocks *)self)->swap_instructions];
    snprintf(text, sizeof text, "push the %s block %s", colors[named].name,
             ways[(int)table->way].name);
    for (int i = 0; i < TEXT_BYTES; i++)
        ((int32_t *)seen[1])[i] = (uint8_t)text[i];
}

// Towards `goal`, or if a block is in the way, along a tangent of the circle around the nearest.
static Point way_around(const Table *table, Point goal) {
    Point heading = between(table->pusher, goal);
    double nearest = INFINITY;
    for (int i = 0; i < 2; i++) {
        Point to_block = between(table->pusher, table->blocks[i]);
        double distance = length_of(to_block);
        if (distance > nearest || dot(to_block, between(table->pusher, goal)) <= 0 ||
            distance_to_path(table->blocks[i], table->pusher, goal) > 0.9 * clearance)
            continue;
        nearest = distance;
        double sine = fmin(clearance / distance, 1);
        double side = dot(across(to_block), between(table->pusher, goal)) < 0 ? -1 : 1;
        heading = moved(moved((Point){0}, to_block, sqrt(1 - sine * sine)), across(to_block),
                        side * sine);
    }
    return heading;
}

// Goes behind the block, and then through where it is.
static void advise(const double *state, float *action) {
    const Table *table = (const Table *)state;
    Point along = ways[(int)table->way].along, to_block = between(table->pusher, table->blocks[0]);
    double aside = dot(to_block, across(along)), ahead = dot(to_block, along);
    Point heading = fabs(aside) < half_block / 2 && ahead > 0 && ahead < 1.2 * clearance
                        ? moved(moved((Point){0}, along, top_speed), across(along), aside)
                        : way_around(table, moved(table->blocks[0], along, -clearance));
    double scale = fmax(length_of(heading), top_speed);
    action[0] = (float)(heading.x / scale);
    action[1] = (float)(heading.y / scale);
}

static const Simulator simulator = {
    {3,
     {{"input/image", DTYPE_U8, {3, {PIXELS, PIXELS, 3}}},
      {"input/instruction", DTYPE_I32, {1, {TEXT_BYTES}}, .is_text = true},
      {"action", DTYPE_F32, {1, {2}}, .low = BOUNDS(-1, -1), .high = BOUNDS(1, 1)}}},
    sizeof(Table) / sizeof(double),
    .max_episode_steps = 48,
    start,
    step,
    observe,
    advise,
    .tells_success = true,
};

static bool open_table(Dataset *dataset, Error *error) {
    const PushBlocks *self = dataset->instance->self;
    return simulator_open(dataset, &simulator, self->expert_episodes, error);
}

const DatasetType push_blocks_dataset = {
    COMPONENT("push_blocks", PushBlocks, fields,
              "environment: push the block that an instruction names, seen through a camera"),
    .open = open_table,
    .is_environment = true,
};
