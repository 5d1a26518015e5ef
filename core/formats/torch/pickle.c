// The pickle machine, with records in place of imports and calls. It does not recurse.
#include "core/formats/torch/pickle.h"

#include "core/base/utf8.h"
#include "core/formats/binary.h"

#include <ctype.h>
#include <stdlib.h>

enum { LONGEST_NAME = 200, MOST_NAMES = 10000, HIGHEST_PROTOCOL = 5 };

// As in Python's pickletools.
// clang-format off
enum {
    MARK = '(', STOP = '.', POP = '0', POP_MARK = '1', DUP = '2', NONE = 'N', PROTO = 0x80,
    FRAME = 0x95, INT = 'I', LONG = 'L', BININT = 'J', BININT1 = 'K', BININT2 = 'M', LONG1 = 0x8a,
    LONG4 = 0x8b, NEWTRUE = 0x88, NEWFALSE = 0x89, BINFLOAT = 'G', BINSTRING = 'T',
    SHORT_BINSTRING = 'U', BINUNICODE = 'X', SHORT_BINUNICODE = 0x8c, BINUNICODE8 = 0x8d,
    BINBYTES = 'B', SHORT_BINBYTES = 'C', BINBYTES8 = 0x8e, BYTEARRAY8 = 0x96, EMPTY_LIST = ']',
    EMPTY_TUPLE = ')', EMPTY_SET = 0x8f, EMPTY_DICT = '}', TUPLE = 't', TUPLE1 = 0x85,
    TUPLE2 = 0x86, TUPLE3 = 0x87, FROZENSET = 0x91, APPEND = 'a', APPENDS = 'e', ADDITEMS = 0x90,
    SETITEM = 's', SETITEMS = 'u', BINPUT = 'q', LONG_BINPUT = 'r', MEMOIZE = 0x94, BINGET = 'h',
    LONG_BINGET = 'j', GLOBAL = 'c', STACK_GLOBAL = 0x93, REDUCE = 'R', OBJ = 'o', NEWOBJ = 0x81,
    NEWOBJ_EX = 0x92, BUILD = 'b', BINPERSID = 'Q',
};
// clang-format on

// After a failure its operations give harmless values, so that only the loop has to check.
typedef struct {
    Arena *arena;
    Bytes rest;
    Pickle *pickle;
    PickledList stack, memo;
    LIST(int) marks; // heights of the stack
    int opcodes;
    Error *error;
} Machine;

static void damaged(Machine *machine, const char *cause) {
    fail(machine->error, ERROR_DATA, "its pickle is damaged: %s", cause);
}

static Bytes take(Machine *machine, uint64_t size) {
    if (size > machine->rest.size) {
        fail(machine->error, ERROR_DATA, "it is cut short inside its pickle");
        size = 0;
    }
    Bytes taken = {machine->rest.data, size};
    machine->rest = bytes_from(machine->rest, size);
    return taken;
}

static uint64_t take_number(Machine *machine, int size) {
    Bytes bytes = take(machine, (uint64_t)size);
    return load_little_endian(bytes.data, (int)bytes.size);
}

static Bytes take_line(Machine *machine) {
    const uint8_t *end = memchr(machine->rest.data, '\n', machine->rest.size);
    Bytes line = take(machine, end ? (uint64_t)(end - machine->rest.data) : UINT64_MAX);
    take(machine, 1);
    return line;
}

static Pickled *push(Machine *machine, Pickled value) {
    Pickled *kept = arena_copy(machine->arena, &value, sizeof value);
    PUSH(machine->arena, &machine->stack, kept);
    return kept;
}

static int floor_of(const Machine *machine) {
    return machine->marks.count ? machine->marks.items[machine->marks.count - 1] : 0;
}

// They stay valid until the next push.
static PickledList pop_some(Machine *machine, int count) {
    if (count > machine->stack.count - floor_of(machine)) {
        damaged(machine, "a value is missing");
        return (PickledList){0};
    }
    machine->stack.count -= count;
    return (PickledList){count ? machine->stack.items + machine->stack.count : NULL, count};
}

static PickledList pop_to_mark(Machine *machine) {
    PickledList values = pop_some(machine, machine->stack.count - floor_of(machine));
    if (machine->marks.count)
        machine->marks.count--;
    else
        damaged(machine, "a mark is missing");
    return values;
}

static Pickled *pop(Machine *machine) {
    PickledList last = pop_some(machine, 1);
    return last.items ? last.items[0] : NEW(machine->arena, Pickled);
}

static Pickled *top(Machine *machine) {
    Pickled *value = pop(machine);
    PUSH(machine->arena, &machine->stack, value);
    return value;
}

static void push_integer(Machine *machine, int64_t integer) {
    push(machine, (Pickled){PICKLE_INTEGER, .integer = integer});
}

// Two's complement, of any length.
static void push_long(Machine *machine, Bytes bytes) {
    int size = (int)min_i64((int64_t)bytes.size, 8);
    uint64_t bits = load_little_endian(bytes.data, size);
    if (size && size < 8 && bytes.data[size - 1] & 0x80) bits |= UINT64_MAX << 8 * size;
    push(machine,
         (Pickled){bytes.size > 8 ? PICKLE_OTHER : PICKLE_INTEGER, .integer = (int64_t)bits});
}

static void push_decimal(Machine *machine) {
    Bytes line = take_line(machine);
    const char *digits = str_copy_n(machine->arena, (const char *)line.data, line.size);
    push(machine, (Pickled){line.size > 18 ? PICKLE_OTHER : PICKLE_INTEGER,
                            .integer = strtoll(digits, NULL, 10)});
}

static void push_text(Machine *machine, int length_size) {
    push(machine, (Pickled){PICKLE_TEXT, .text = take(machine, take_number(machine, length_size))});
}

static void push_list(Machine *machine, PickledList items) {
    items.items =
        arena_copy(machine->arena, items.items, (size_t)items.count * sizeof *items.items);
    items.capacity = items.count;
    push(machine, (Pickled){PICKLE_LIST, .items = items});
}

static void fill(Machine *machine, PickledList items, bool is_keyed) {
    Pickled *container = top(machine);
    if (container->kind == PICKLE_OBJECT && !container->items.count) container->is_keyed = is_keyed;
    if (container->kind < PICKLE_LIST || container->is_keyed != is_keyed ||
        (is_keyed && items.count % 2))
        damaged(machine, "items do not fit their container");
    for (int i = 0; i < items.count && !failed(machine->error); i++)
        PUSH(machine->arena, &container->items, items.items[i]);
}

static void remember(Machine *machine, uint64_t index) {
    // Python numbers them as they come.
    if (index > (uint64_t)machine->opcodes) {
        damaged(machine, "a value's number is out of order");
        return;
    }
    while ((uint64_t)machine->memo.count <= index)
        PUSH(machine->arena, &machine->memo, NULL);
    machine->memo.items[index] = top(machine);
}

static void recall(Machine *machine, uint64_t index) {
    if (index < (uint64_t)machine->memo.count && machine->memo.items[index])
        PUSH(machine->arena, &machine->stack, machine->memo.items[index]);
    else
        damaged(machine, "it refers to a value that it lacks");
}

static bool is_identifier(Bytes text) {
    if (!text.size || text.size > LONGEST_NAME) return false;
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] < 0x80 && !isalnum(text.data[i]) &&
            !(text.data[i] && strchr("_.-<>", text.data[i])))
            return false;
    return utf8_valid_length(text) == text.size;
}

static void push_name(Machine *machine, Bytes module, Bytes name) {
    if (!is_identifier(module) || !is_identifier(name)) {
        damaged(machine, "a name is not one of Python's");
        return;
    }
    if (machine->pickle->names.count == MOST_NAMES) damaged(machine, "it has too many names");
    const char *whole = str_format(machine->arena, "%.*s.%.*s", (int)module.size, module.data,
                                   (int)name.size, name.data);
    PUSH(machine->arena, &machine->pickle->names,
         push(machine, (Pickled){PICKLE_NAME, .text = bytes_of_text(whole)}));
}

static void push_object(Machine *machine, bool is_call) {
    Pickled *arguments = pop(machine), *maker = pop(machine);
    maker->is_called |= is_call;
    push(machine, (Pickled){PICKLE_OBJECT, .maker = maker, .arguments = arguments});
}

// Python 2's old classes: the class, then its arguments.
static void push_old_object(Machine *machine) {
    push_list(machine, pop_to_mark(machine));
    Pickled *all = pop(machine), *maker = pickled_at(all, 0);
    if (maker) maker->is_called |= all->items.count > 1;
    push(machine, (Pickled){PICKLE_OBJECT, .maker = maker});
}

static bool step_scalar(Machine *machine, int opcode) {
    switch (opcode) {
    case NONE: push(machine, (Pickled){PICKLE_NONE}); break;
    case NEWTRUE:
    case NEWFALSE: push_integer(machine, opcode == NEWTRUE); break;
    case INT:
    case LONG: push_decimal(machine); break;
    case BININT: push_long(machine, take(machine, 4)); break;
    case BININT1: push_integer(machine, (int64_t)take_number(machine, 1)); break;
    case BININT2: push_integer(machine, (int64_t)take_number(machine, 2)); break;
    case LONG1: push_long(machine, take(machine, take_number(machine, 1))); break;
    case LONG4: push_long(machine, take(machine, take_number(machine, 4))); break;
    case BINFLOAT: push(machine, (Pickled){PICKLE_OTHER, .text = take(machine, 8)}); break;
    case SHORT_BINSTRING:
    case SHORT_BINUNICODE:
    case SHORT_BINBYTES: push_text(machine, 1); break;
    case BINSTRING:
    case BINUNICODE:
    case BINBYTES: push_text(machine, 4); break;
    case BINUNICODE8:
    case BINBYTES8:
    case BYTEARRAY8: push_text(machine, 8); break;
    default: return false;
    }
    return true;
}

static bool step_container(Machine *machine, int opcode) {
    switch (opcode) {
    case EMPTY_LIST:
    case EMPTY_TUPLE:
    case EMPTY_SET: push(machine, (Pickled){PICKLE_LIST}); break;
    case EMPTY_DICT: push(machine, (Pickled){PICKLE_DICT, .is_keyed = true}); break;
    case TUPLE:
    case FROZENSET: push_list(machine, pop_to_mark(machine)); break;
    case TUPLE1:
    case TUPLE2:
    case TUPLE3: push_list(machine, pop_some(machine, opcode - TUPLE1 + 1)); break;
    case APPEND: fill(machine, pop_some(machine, 1), false); break;
    case APPENDS:
    case ADDITEMS: fill(machine, pop_to_mark(machine), false); break;
    case SETITEM: fill(machine, pop_some(machine, 2), true); break;
    case SETITEMS: fill(machine, pop_to_mark(machine), true); break;
    default: return false;
    }
    return true;
}

static bool step_object(Machine *machine, int opcode) {
    Pickled *last;
    Bytes module;
    switch (opcode) {
    case GLOBAL:
        module = take_line(machine);
        push_name(machine, module, take_line(machine));
        break;
    case STACK_GLOBAL:
        last = pop(machine);
        push_name(machine, pop(machine)->text, last->text);
        break;
    case REDUCE:
    case NEWOBJ: push_object(machine, opcode == REDUCE); break;
    case NEWOBJ_EX:
        pop(machine);
        push_object(machine, false);
        break;
    case OBJ: push_old_object(machine); break;
    case BUILD:
        last = pop(machine);
        top(machine)->state = last;
        break;
    case BINPERSID:
        last = push(machine, (Pickled){PICKLE_PERSISTENT, .arguments = pop(machine)});
        PUSH(machine->arena, &machine->pickle->persistent, last);
        break;
    default: return false;
    }
    return true;
}

static bool step_control(Machine *machine, int opcode) {
    switch (opcode) {
    case PROTO:
        if (take_number(machine, 1) > HIGHEST_PROTOCOL) damaged(machine, "its protocol is unknown");
        break;
    case FRAME: take(machine, 8); break;
    case STOP: machine->pickle->root = pop(machine); break;
    case MARK: PUSH(machine->arena, &machine->marks, machine->stack.count); break;
    case POP: pop(machine); break;
    case POP_MARK: pop_to_mark(machine); break;
    case DUP: PUSH(machine->arena, &machine->stack, top(machine)); break;
    case BINPUT: remember(machine, take_number(machine, 1)); break;
    case LONG_BINPUT: remember(machine, take_number(machine, 4)); break;
    case MEMOIZE: remember(machine, (uint64_t)machine->memo.count); break;
    case BINGET: recall(machine, take_number(machine, 1)); break;
    case LONG_BINGET: recall(machine, take_number(machine, 4)); break;
    default: return false;
    }
    return true;
}

bool pickle_parse(Arena *arena, Bytes *bytes, Pickle *pickle, Error *error) {
    *pickle = (Pickle){0};
    Machine machine = {arena, *bytes, pickle, .error = error};
    while (!pickle->root && !failed(error)) {
        if (++machine.opcodes > PICKLE_MOST_OPCODES)
            return fail(error, ERROR_DATA, "its pickle has more than %d million instructions",
                        PICKLE_MOST_OPCODES / 1000000);
        int opcode = (int)take_number(&machine, 1);
        if (!step_control(&machine, opcode) && !step_scalar(&machine, opcode) &&
            !step_container(&machine, opcode) && !step_object(&machine, opcode))
            damaged(&machine,
                    str_format(arena, "0x%02x is no instruction that kiln reads", opcode));
    }
    *bytes = machine.rest;
    return !failed(error);
}

bool pickled_is(const Pickled *value, PickleKind kind) {
    return value && value->kind == kind;
}

bool pickled_equals(const Pickled *value, const char *text) {
    return (pickled_is(value, PICKLE_TEXT) || pickled_is(value, PICKLE_NAME)) &&
           value->text.size == strlen(text) && bytes_start_with(value->text, text, strlen(text));
}

Pickled *pickled_at(const Pickled *list, int index) {
    return pickled_is(list, PICKLE_LIST) && index < list->items.count ? list->items.items[index]
                                                                      : NULL;
}

Pickled *pickled_get(const Pickled *dict, const char *key) {
    for (int i = 0; dict && dict->is_keyed && i < dict->items.count; i += 2)
        if (pickled_equals(dict->items.items[i], key)) return dict->items.items[i + 1];
    return NULL;
}

const char *pickled_maker(const Pickled *value) {
    return pickled_is(value, PICKLE_OBJECT) && pickled_is(value->maker, PICKLE_NAME)
               ? (const char *)value->maker->text.data
               : "";
}
