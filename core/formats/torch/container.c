// Finds the pickle and the storages in both of torch.save's formats.
#include "core/formats/torch/container.h"

#include "core/base/utf8.h"
#include "core/formats/binary.h"
#include "core/formats/gzip.h"

#define PICKLE_ENTRY "data.pkl"
#define LEGACY_MAGIC "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"
#define SAVE_AGAIN "load it in Python, if you trust it, and torch.save its state_dict"

enum { TAR_MAGIC_OFFSET = 257, COUNT_SIZE = 8, LONGEST_KEY = 64 };

static bool refuse(const Container *container, const char *reason, const char *hint) {
    fail(container->error, ERROR_DATA, "%s %s", container->name, reason);
    return hint && error_hint(container->error, "%s", hint);
}

// A function is named first, even in a pickle that cannot be read to its end.
static bool read_pickle(Container *container, Bytes *bytes, Pickle *pickle) {
    Error *damage = NEW(container->scratch, Error);
    pickle_parse(container->scratch, bytes, pickle, damage);
    return container_check_names(container, pickle) &&
           (!failed(damage) ||
            fail(container->error, ERROR_DATA, "%s: %s", container->name, damage->message));
}

bool storage_key_is_valid(const Pickled *key) {
    return pickled_is(key, PICKLE_TEXT) && key->text.size <= LONGEST_KEY;
}

static void add_storage(Container *container, Bytes key, Bytes content) {
    byte_map_add(&container->storage_index, key, container->storages.count);
    PUSH(container->scratch, &container->storages, content);
}

static const char *entry_named(const Container *container, const char *name) {
    return str_format(container->scratch, "%s%s", container->folder, name);
}

bool container_storage(Container *container, Bytes key, Bytes *content) {
    const MapEntry *known = byte_map_find(&container->storage_index, key);
    if (known) {
        *content = container->storages.items[known->value];
        return true;
    }
    const char *entry =
        str_format(container->scratch, "%sdata/%.*s", container->folder, (int)key.size, key.data);
    if (!container->zip || !zipfile_has(container->zip, entry))
        return refuse(container, "is damaged: a tensor's storage is missing", NULL);
    if (!zipfile_read_into(container->zip, container->arena, entry, content, container->error))
        return false;
    add_storage(container, key, *content);
    return true;
}

const char *container_pickle_entry(const ZipFile *zip) {
    StringList names = zipfile_names(zip);
    for (int i = 0; i < names.count; i++)
        if (str_equal(path_name(names.items[i]), PICKLE_ENTRY)) return names.items[i];
    return NULL;
}

static bool open_zip(Container *container, Bytes bytes) {
    Error *error = container->error;
    ZipFile *zip = zipfile_parse_document(container->scratch, bytes, container->name, error);
    if (!(container->zip = zip)) return false;
    const char *entry = container_pickle_entry(zip);
    if (!entry) return refuse(container, "is damaged: it has no " PICKLE_ENTRY, NULL);
    container->folder = str_copy_n(container->scratch, entry, (size_t)(path_name(entry) - entry));
    if (zipfile_has(zip, entry_named(container, "constants.pkl")))
        return refuse(container, "is a TorchScript program, not a state_dict",
                      "in Python, torch.save the state_dict of what torch.jit.load gives");
    Bytes order = {0}, pickle;
    const char *order_entry = entry_named(container, "byteorder");
    if (zipfile_has(zip, order_entry) && !zipfile_read(zip, order_entry, &order, error))
        return false;
    container->is_big_endian = bytes_start_with(order, "big", 3);
    return zipfile_read(zip, entry, &pickle, error) &&
           read_pickle(container, &pickle, &container->pickle);
}

// Each is its number of elements and then those. Only the main pickle says how wide they are, in
// ids of the form ("storage", type, key, ...).
static bool read_legacy_storages(Container *container, const Pickled *keys, Bytes rest) {
    ByteMap widths = {container->scratch};
    for (int i = 0; i < container->pickle.persistent.count; i++) {
        const Pickled *id = container->pickle.persistent.items[i]->arguments;
        if (pickled_equals(pickled_at(id, 0), "storage") && storage_key_is_valid(pickled_at(id, 2)))
            byte_map_add(&widths, pickled_at(id, 2)->text, storage_element_size(pickled_at(id, 1)));
    }
    for (int i = 0; pickled_at(keys, i); i++) {
        const Pickled *key = pickled_at(keys, i);
        const MapEntry *width =
            storage_key_is_valid(key) ? byte_map_find(&widths, key->text) : NULL;
        if (!width || !width->value)
            return refuse(container, "is damaged: a storage has no known type", NULL);
        uint64_t count = rest.size < COUNT_SIZE ? 0 : load_little_endian(rest.data, COUNT_SIZE);
        if (rest.size < COUNT_SIZE || count > (rest.size - COUNT_SIZE) / (uint64_t)width->value)
            return refuse(container, "is cut short inside its tensors", NULL);
        Bytes content = {rest.data + COUNT_SIZE, count * (uint64_t)width->value};
        add_storage(container, key->text, content);
        rest = bytes_from(rest, COUNT_SIZE + content.size);
    }
    return true;
}

// Five pickles: a magic number, a version, the system, the content, and the storages' keys.
static bool open_legacy(Container *container, Bytes bytes) {
    Bytes first = bytes;
    Pickle other;
    if (!read_pickle(container, &bytes, &other)) return false;
    first.size -= bytes.size;
    if (other.root->kind != PICKLE_OTHER ||
        (first.data[0] != 'L' &&
         !memmem(first.data, first.size, LEGACY_MAGIC, strlen(LEGACY_MAGIC))))
        return refuse(container, "is a pickle, but not one that torch.save wrote", SAVE_AGAIN);
    for (int i = 0; i < 2; i++)
        if (!read_pickle(container, &bytes, &other)) return false;
    return read_pickle(container, &bytes, &container->pickle) &&
           read_pickle(container, &bytes, &other) &&
           read_legacy_storages(container, other.root, bytes);
}

bool container_open(Container *container, Bytes bytes) {
    container->folder = "";
    container->storage_index = (ByteMap){container->scratch};
    container->allowance = (int64_t)most_unpacked(bytes.size);
    if (!bytes.size) return refuse(container, "is empty", NULL);
    if (zipfile_detect(bytes)) return open_zip(container, bytes);
    if (bytes.size > TAR_MAGIC_OFFSET &&
        bytes_start_with(bytes_from(bytes, TAR_MAGIC_OFFSET), "ustar", 5))
        return refuse(container, "is a tar archive, such as PyTorch wrote before version 0.2",
                      SAVE_AGAIN);
    if (bytes.data[0] && strchr("\x80(cL", bytes.data[0])) return open_legacy(container, bytes);
    return refuse(container, "is not a file that torch.save wrote, or is damaged at its start",
                  bytes_start_with(bytes, "version https://git-lfs", 23)
                      ? "it is a Git LFS pointer; fetch the file with `git lfs pull`"
                  : gzip_detect(bytes)   ? "it is compressed; unpack it with gunzip"
                  : bytes.data[0] == '<' ? "it looks like a web page; download the file again"
                                         : NULL);
}
