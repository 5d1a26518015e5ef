// Walks a tar archive's headers. Each fills a block, and its entry's content follows it.
#include "core/formats/tar.h"

#include "core/base/byte_map.h"
#include "core/base/log.h"
#include "core/base/utf8.h"
#include "core/formats/binary.h"

enum {
    BLOCK = 512,
    NAME = 0,
    SIZE = 124,
    CHECKSUM = 148,
    TYPE = 156,
    LINK = 157,
    MAGIC = 257,
    PREFIX = 345
};

// Octal, or binary if the first bit is set.
static uint64_t number_at(const uint8_t *field, int length) {
    if (*field & 0x80) return load_big_endian(field + length - 8, 8);
    uint64_t value = 0;
    for (int i = 0; i < length; i++)
        if (field[i] >= '0' && field[i] <= '7') value = 8 * value + field[i] - '0';
    return value;
}

static bool is_header(const uint8_t *block) {
    uint64_t sum = 0;
    for (int i = 0; i < BLOCK; i++)
        sum += i >= CHECKSUM && i < TYPE ? ' ' : block[i];
    return sum == number_at(block + CHECKSUM, TYPE - CHECKSUM);
}

bool tar_detect(Bytes bytes) {
    return bytes.size >= BLOCK && is_header(bytes.data);
}

static char *text_at(Arena *arena, const uint8_t *field, size_t longest) {
    return str_copy_n(arena, (const char *)field, strnlen((const char *)field, longest));
}

static const char *name_in(Arena *arena, const uint8_t *header) {
    bool has_prefix = memcmp(header + MAGIC, "ustar", 6) == 0;
    return path_join(arena, has_prefix ? text_at(arena, header + PREFIX, 155) : "",
                     text_at(arena, header + NAME, 100));
}

// A long name is an entry of its own before the file's: as it is, or in lines of `LENGTH
// KEY=VALUE`.
static const char *long_name(Arena *arena, uint8_t type, Bytes content) {
    char *text = text_at(arena, content.data, content.size);
    if (type == 'L') return text;
    char *path = type == 'x' ? strstr(text, " path=") : NULL;
    if (!path) return NULL;
    path[strcspn(path, "\n")] = '\0';
    return strchr(path, '=') + 1;
}

// A hard link names an earlier entry.
static bool follow_link(Arena *arena, const uint8_t *header, TarEntries earlier,
                        const ByteMap *indices, TarEntry *entry) {
    if (header[TYPE] != '1' && header[TYPE] != '2') return false;
    const MapEntry *target =
        byte_map_find(indices, bytes_of_text(text_at(arena, header + LINK, 100)));
    if (target && header[TYPE] == '1') {
        entry->content = earlier.items[target->value].content;
        return true;
    }
    log_warning(
        "the link %s is left out; `tar --dereference --hard-dereference` packs what links lead to",
        entry->name);
    return false;
}

bool tar_parse(Arena *arena, Bytes bytes, const char *name, TarEntries *entries, Error *error) {
    const char *next_name = NULL;
    ByteMap indices = {arena};
    for (size_t at = 0; at + BLOCK <= bytes.size;) {
        const uint8_t *header = bytes.data + at;
        if (!*header && !header[CHECKSUM]) return true;
        if (!is_header(header))
            return fail(error, ERROR_DATA, "%s: the tar archive is damaged at byte %zu", name, at);
        Bytes content = {header + BLOCK, number_at(header + SIZE, 12)};
        if (content.size > bytes.size - at - BLOCK) break;
        at += BLOCK + (size_t)round_up((int64_t)content.size, BLOCK);
        TarEntry entry = {next_name ? next_name : name_in(arena, header), content};
        if (header[TYPE] == '0' || !header[TYPE] ||
            follow_link(arena, header, *entries, &indices, &entry)) {
            byte_map_add(&indices, bytes_of_text(entry.name), 0)->value = entries->count;
            PUSH(arena, entries, entry);
        }
        next_name = strchr("Lx", header[TYPE]) ? long_name(arena, header[TYPE], content) : NULL;
    }
    return fail(error, ERROR_DATA, "%s: the tar archive is cut short", name);
}
