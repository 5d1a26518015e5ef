// Follows an xlsx file's links to its sheets, shared strings and styles.
#include "core/formats/table/workbook.h"

#include "core/base/byte_map.h"
#include "core/base/utf8.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

typedef struct {
    const char *type, *part;
} Link;

typedef struct {
    Workbook *book;
    const char *folder; // of the part whose links are read
    LIST(Link) links;
    ByteMap parts, link_ids; // indices of the zip's names, by their plain spelling; and of `links`
    ByteMap formats;         // what those show that the workbook defines, by their ids
    bool is_in_guide, is_in_formats, is_in_styles;
} Opening;

bool workbook_walk(const Workbook *book, const char *part, Bytes document, XmlWalk *walk) {
    walk->text.arena = book->arena;
    return xml_walk(walk, document) || error_context(walk->error, "%s: %s", book->name, part);
}

static bool visit(Opening *opening, const char *part, XmlWalk walk, Error *error) {
    Arena *scratch = arena_new();
    Bytes document;
    walk.context = opening;
    walk.error = error;
    bool read = zipfile_read_into(opening->book->zip, scratch, part, &document, error) &&
                workbook_walk(opening->book, part, document, &walk);
    arena_free(scratch);
    return read;
}

// Names of parts ignore letter case, and some writers part them by backslashes.
static Bytes plain_spelling(Arena *arena, const char *part) {
    char *plain = str_copy(arena, part);
    for (char *at = plain; *at; at++)
        *at = (char)(*at == '\\' ? '/' : tolower((uint8_t)*at));
    return bytes_of_text(plain);
}

static const char *find_part(const Opening *opening, const char *target) {
    const Workbook *book = opening->book;
    const char *folder = opening->folder;
    for (; str_starts_with(target, "../") || str_starts_with(target, "./"); target++) {
        if (target[1] == '.') folder = "";
        target = strchr(target, '/');
    }
    const char *path = *target == '/' ? target + 1 : path_join(book->arena, folder, target);
    const MapEntry *entry = byte_map_find(&opening->parts, plain_spelling(book->arena, path));
    return entry ? zipfile_names(book->zip).items[entry->value] : NULL;
}

static void enter_link(XmlWalk *walk, const char *name, const char **attributes) {
    enum { MOST_LINKS = 10000 };
    Opening *opening = walk->context;
    Arena *arena = opening->book->arena;
    if (!str_equal(name, "Relationship")) return;
    if (opening->links.count == MOST_LINKS)
        fail(walk->error, ERROR_DATA, "it has more than %d parts", MOST_LINKS);
    byte_map_add(&opening->link_ids, bytes_of_text(xml_attribute(attributes, "Id", "")),
                 opening->links.count);
    PUSH(arena, &opening->links,
         (Link){str_copy(arena, path_name(xml_attribute(attributes, "Type", ""))),
                find_part(opening, xml_attribute(attributes, "Target", ""))});
}

static bool read_links(Opening *opening, const char *part, Error *error) {
    Arena *arena = opening->book->arena;
    opening->folder = strchr(part, '/') ? path_parent(arena, part) : "";
    opening->links.count = 0;
    opening->link_ids = (ByteMap){arena};
    const char *links = find_part(opening, str_format(arena, "_rels/%s.rels", path_name(part)));
    return !links || visit(opening, links, (XmlWalk){enter_link}, error);
}

static const char *linked(const Opening *opening, const char *type) {
    for (int i = 0; i < opening->links.count; i++)
        if (str_equal(opening->links.items[i].type, type)) return opening->links.items[i].part;
    return NULL;
}

static void enter_book(XmlWalk *walk, const char *name, const char **attributes) {
    Opening *opening = walk->context;
    Workbook *book = opening->book;
    if (str_equal(name, "workbookPr"))
        book->counts_from_1904 |= strpbrk(xml_attribute(attributes, "date1904", ""), "1t") != NULL;
    if (!str_equal(name, "sheet")) return;
    const MapEntry *entry =
        byte_map_find(&opening->link_ids, bytes_of_text(xml_attribute(attributes, "id", "")));
    Link link = entry ? opening->links.items[entry->value] : (Link){0};
    if (link.part && str_equal(link.type, "worksheet"))
        PUSH(book->arena, &book->sheets,
             (SheetEntry){str_copy(book->arena, xml_attribute(attributes, "name", "")), link.part,
                          !str_equal(xml_attribute(attributes, "state", "visible"), "visible")});
}

void string_enter(XmlWalk *walk, const char *name, bool *is_in_guide) {
    *is_in_guide |= str_equal(name, "rPh");
    walk->takes_text = !*is_in_guide && str_equal(name, "t");
}

void string_leave(XmlWalk *walk, const char *name, bool *is_in_guide) {
    *is_in_guide &= !str_equal(name, "rPh");
    walk->takes_text = false;
}

const char *string_take(Arena *arena, XmlWalk *walk) {
    const char *at = walk->text.length ? walk->text.data : "";
    walk->text.length = 0;
    if (!utf8_strip(bytes_of_text(at)).size) return "";
    if (!strstr(at, "_x")) return str_copy(arena, at);
    Text plain = {arena};
    while (*at) {
        bool is_escape = str_starts_with(at, "_x") &&
                         strspn(at + 2, "0123456789abcdefABCDEF") == 4 && at[6] == '_';
        uint32_t code = is_escape ? (uint32_t)strtoul(at + 2, NULL, 16) : 0;
        is_escape = code && (code < 0xd800 || code > 0xdfff);
        if (is_escape)
            text_append_character(&plain, code);
        else
            text_append_n(&plain, at, 1);
        at += is_escape ? 7 : 1;
    }
    return text_string(&plain);
}

static void enter_string(XmlWalk *walk, const char *name, const char **attributes) {
    string_enter(walk, name, &((Opening *)walk->context)->is_in_guide);
}

static void leave_string(XmlWalk *walk, const char *name) {
    Opening *opening = walk->context;
    Workbook *book = opening->book;
    string_leave(walk, name, &opening->is_in_guide);
    if (str_equal(name, "si")) PUSH(book->arena, &book->strings, string_take(book->arena, walk));
}

// Letters count outside quotes, brackets and escapes. `m` is a month unless a time is shown too,
// and [h] shows a duration, which is a number.
static Shown shown_by_code(const char *code) {
    bool has_day = false, has_time = false, has_m = false;
    for (const char *at = code; *at && *at != ';'; at += *at != 0) {
        int letter = tolower((uint8_t)*at);
        if (letter == '[' && at[1 + strspn(at + 1, "hHmMsS")] == ']') return SHOWS_NUMBER;
        if (letter == '"' || letter == '[') at = strchrnul(at + 1, letter == '"' ? '"' : ']');
        if (strchr("\\_*", letter)) at++;
        has_day |= letter == 'd' || letter == 'y';
        has_time |= letter == 'h' || letter == 's';
        has_m |= letter == 'm';
    }
    return (has_day || (has_m && !has_time) ? SHOWS_DAY : 0) | (has_time ? SHOWS_TIME : 0);
}

static Shown shown_by_id(const Opening *opening, const char *id) {
    const MapEntry *defined = byte_map_find(&opening->formats, bytes_of_text(id));
    if (defined) return (Shown)defined->value;
    long n = strtol(id, NULL, 10);
    if ((n >= 18 && n <= 21) || n == 32 || n == 33 || n == 45 || n == 47) return SHOWS_TIME;
    if (n == 22) return SHOWS_BOTH;
    return (n >= 14 && n <= 17) || (n >= 27 && n <= 36) || (n >= 50 && n <= 58) ? SHOWS_DAY
                                                                                : SHOWS_NUMBER;
}

static void enter_style(XmlWalk *walk, const char *name, const char **attributes) {
    Opening *opening = walk->context;
    const char *id = xml_attribute(attributes, "numFmtId", "0");
    opening->is_in_formats |= str_equal(name, "numFmts");
    opening->is_in_styles |= str_equal(name, "cellXfs");
    if (opening->is_in_formats && str_equal(name, "numFmt"))
        byte_map_add(&opening->formats, bytes_of_text(id),
                     shown_by_code(xml_attribute(attributes, "formatCode", "")));
    if (opening->is_in_styles && str_equal(name, "xf"))
        PUSH(opening->book->arena, &opening->book->styles, shown_by_id(opening, id));
}

static void leave_style(XmlWalk *walk, const char *name) {
    Opening *opening = walk->context;
    opening->is_in_formats &= !str_equal(name, "numFmts");
    opening->is_in_styles &= !str_equal(name, "cellXfs");
}

bool workbook_open(Workbook *book, Error *error) {
    Opening opening = {book, .parts = {book->arena}, .formats = {book->arena}};
    StringList names = zipfile_names(book->zip);
    for (int i = 0; i < names.count; i++)
        byte_map_add(&opening.parts, plain_spelling(book->arena, names.items[i]), i);
    if (!read_links(&opening, "", error)) return false;
    const char *main = linked(&opening, "officeDocument");
    if (main && !str_ends_with(main, ".bin") &&
        (!read_links(&opening, main, error) ||
         !visit(&opening, main, (XmlWalk){enter_book}, error)))
        return false;
    if (!book->sheets.count) {
        fail(error, ERROR_DATA, "%s is a zip archive of several files, but no xlsx workbook",
             book->name);
        return error_hint(error, "unpack an archive, and save .ods or .xlsb as xlsx or CSV");
    }
    const char *strings = linked(&opening, "sharedStrings");
    const char *styles = linked(&opening, "styles");
    return (!strings || visit(&opening, strings, (XmlWalk){enter_string, leave_string}, error)) &&
           (!styles || visit(&opening, styles, (XmlWalk){enter_style, leave_style}, error));
}
