// Reads zip archives that lie in memory.
#include "core/formats/binary.h"
#include "core/formats/zipfile.h"

#include <zip.h>
#include <zlib.h>

struct ZipFile {
    Arena *arena;
    const char *name;
    Bytes bytes;
    zip_t *archive;
    StringList names;
    size_t cursor;   // where libzip reads next
    Bytes last_read; // what it read last
    zip_error_t source_error;
    bool is_document;
    uint64_t kept; // bytes that have been unpacked into the archive's own arena
};

bool zipfile_detect(Bytes bytes) {
    return bytes_start_with(bytes, "PK\3\4", 4) || bytes_start_with(bytes, "PK\5\6", 4);
}

// Serves the archive's bytes to libzip, as zip_source_buffer would, but remembers the last read.
static zip_int64_t serve(void *state, void *data, zip_uint64_t length, zip_source_cmd_t command) {
    ZipFile *zip = state;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_OPEN: zip->cursor = 0; return 0;
    case ZIP_SOURCE_CLOSE:
    case ZIP_SOURCE_FREE: return 0;
    case ZIP_SOURCE_TELL: return (zip_int64_t)zip->cursor;
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&zip->source_error, data, length);
    case ZIP_SOURCE_STAT:
        ((zip_stat_t *)data)->size = zip->bytes.size;
        ((zip_stat_t *)data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_SEEK: {
        zip_int64_t to = zip_source_seek_compute_offset(zip->cursor, zip->bytes.size, data, length,
                                                        &zip->source_error);
        if (to < 0) return -1;
        zip->cursor = (size_t)to;
        return 0;
    }
    case ZIP_SOURCE_READ: {
        size_t left = zip->bytes.size - zip->cursor;
        zip->last_read = (Bytes){zip->bytes.data + zip->cursor, length < left ? length : left};
        memcpy(data, zip->last_read.data, zip->last_read.size);
        zip->cursor += zip->last_read.size;
        return (zip_int64_t)zip->last_read.size;
    }
    default: zip_error_set(&zip->source_error, ZIP_ER_OPNOTSUPP, 0); return -1;
    }
}

static void discard(void *archive) {
    zip_discard(archive);
}

static bool open_archive(ZipFile *zip, Error *error) {
    zip_error_t problem;
    zip_error_init(&problem);
    zip_source_t *source = zip_source_function_create(serve, zip, &problem);
    int flags = ZIP_RDONLY | (zip->is_document ? 0 : ZIP_CHECKCONS);
    if (source) zip->archive = zip_open_from_source(source, flags, &problem);
    if (zip->archive) {
        arena_defer(zip->arena, discard, zip->archive);
    } else {
        zip_source_free(source);
        if (zip_error_code_zip(&problem) == ZIP_ER_NOZIP)
            fail(error, ERROR_DATA, "%s is cut short or damaged: its zip directory is missing",
                 zip->name);
        else
            fail(error, ERROR_DATA, "%s is damaged: %s", zip->name, zip_error_strerror(&problem));
    }
    zip_error_fini(&problem);
    return zip->archive != NULL;
}

// Entries can share their bytes, so the limit is on their sum.
static bool list_entries(ZipFile *zip, Error *error) {
    size_t most = most_inflated(zip->bytes.size), total = 0;
    for (zip_int64_t i = 0; i < zip_get_num_entries(zip->archive, 0); i++) {
        zip_stat_t status;
        bool is_known = zip_stat_index(zip->archive, (zip_uint64_t)i, 0, &status) == 0;
        PUSH(zip->arena, &zip->names, is_known && status.name ? status.name : "");
        if (is_known && (status.size > most || (total += status.size) > most)) {
            fail_unpacking(most, error);
            return error_context(error, "%s", zip->name);
        }
    }
    return true;
}

static ZipFile *parse(Arena *arena, Bytes bytes, const char *name, bool is_document, Error *error) {
    if (!zipfile_detect(bytes)) {
        fail(error, ERROR_DATA, "%s is %s", name,
             bytes.size ? "not a zip archive, or is damaged at its start" : "empty");
        return NULL;
    }
    ZipFile *zip = NEW(arena, ZipFile);
    *zip = (ZipFile){
        .arena = arena, .name = str_copy(arena, name), .bytes = bytes, .is_document = is_document};
    if (!open_archive(zip, error)) return NULL;
    return list_entries(zip, error) ? zip : NULL;
}

ZipFile *zipfile_parse(Arena *arena, Bytes bytes, const char *name, Error *error) {
    return parse(arena, bytes, name, false, error);
}

ZipFile *zipfile_parse_document(Arena *arena, Bytes bytes, const char *name, Error *error) {
    return parse(arena, bytes, name, true, error);
}

ZipFile *zipfile_open(Arena *arena, const char *path, Error *error) {
    Bytes bytes;
    return file_map(arena, path, &bytes, error) ? zipfile_parse(arena, bytes, path, error) : NULL;
}

StringList zipfile_names(const ZipFile *zip) {
    return zip->names;
}

bool zipfile_has(const ZipFile *zip, const char *entry) {
    return zip_name_locate(zip->archive, entry, 0) >= 0;
}

static bool damaged(const char *cause, Error *error) {
    return fail(error, ERROR_DATA, "the entry is damaged: %s", cause);
}

static uLong checksum(Bytes content) {
    uLong crc = 0;
    FOR_STRETCH(part, content) {
        crc = crc32_z(crc, part.data, part.size);
    }
    return crc;
}

// libzip does not tell where an entry's data lies, so read its first byte and see where that was.
static bool map_stored(ZipFile *zip, zip_file_t *file, const zip_stat_t *status, bool check,
                       Bytes *content, Error *error) {
    if (status->size != status->comp_size) return damaged("its two sizes disagree", error);
    *content = (Bytes){zip->bytes.data, status->size};
    if (content->size) {
        uint8_t first;
        if (zip_fread(file, &first, 1) != 1) return damaged(zip_file_strerror(file), error);
        content->data = zip->last_read.data;
    }
    if (content->size > (size_t)(zip->bytes.data + zip->bytes.size - content->data))
        return damaged("it is cut short", error);
    if (zip->is_document && !status->crc) return true; // torch.save can leave checksums out
    return !check || checksum(*content) == status->crc ||
           damaged("its checksum does not match", error);
}

static bool decompress(ZipFile *zip, Arena *arena, zip_file_t *file, size_t size, Bytes *content,
                       Error *error) {
    if (arena == zip->arena && !content_fits(zip->kept += size, error)) return false;
    uint8_t *data = content_alloc(arena, size, error), beyond;
    if (!data) return false;
    size_t done = 0;
    zip_int64_t got = 0;
    while (done < size) {
        got = zip_fread(file, data + done, size - done < FILE_STRETCH ? size - done : FILE_STRETCH);
        file_release(zip->last_read);
        if (got <= 0) break;
        done += (size_t)got;
    }
    // libzip checks the CRC only on a read past the end.
    if (got >= 0) got = zip_fread(file, &beyond, 1);
    if (got < 0) return damaged(zip_file_strerror(file), error);
    if (got > 0 || done != size) return damaged("its size is not the stated one", error);
    *content = (Bytes){data, size};
    return true;
}

static bool read_entry(ZipFile *zip, Arena *arena, const char *entry, size_t checked_size,
                       Bytes *content, Error *error) {
    zip_stat_t status;
    if (zip_stat(zip->archive, entry, 0, &status) != 0)
        return fail(error, ERROR_DATA, "%s has no entry %s", zip->name, entry);
    if (zip->is_document && status.size > most_unpacked(zip->bytes.size)) {
        fail_unpacking(most_unpacked(zip->bytes.size), error);
        return error_context(error, "%s: %s", zip->name, entry);
    }
    zip_file_t *file = zip_fopen_index(zip->archive, status.index, 0);
    if (!file)
        return fail(error, ERROR_DATA, "%s: %s: the entry is damaged or unreadable: %s", zip->name,
                    entry, zip_strerror(zip->archive));
    bool read = status.comp_method == ZIP_CM_STORE
                    ? map_stored(zip, file, &status, status.size <= checked_size, content, error)
                    : decompress(zip, arena, file, status.size, content, error);
    zip_fclose(file);
    return read || error_context(error, "%s: %s", zip->name, entry);
}

bool zipfile_map(ZipFile *zip, const char *entry, size_t checked_size, Bytes *content,
                 Error *error) {
    return read_entry(zip, zip->arena, entry, checked_size, content, error);
}

bool zipfile_read_into(ZipFile *zip, Arena *arena, const char *entry, Bytes *content,
                       Error *error) {
    return read_entry(zip, arena, entry, SIZE_MAX, content, error);
}

bool zipfile_read(ZipFile *zip, const char *entry, Bytes *content, Error *error) {
    return zipfile_map(zip, entry, SIZE_MAX, content, error);
}

bool zipfile_verify(ZipFile *zip, Error *error) {
    Bytes content;
    for (int i = 0; i < zip->names.count; i++)
        if (!zipfile_read(zip, zip->names.items[i], &content, error)) return false;
    return true;
}
