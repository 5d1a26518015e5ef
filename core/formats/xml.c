// Feeds a document to expat, and passes its events on.
#include "core/formats/xml.h"

#include <expat.h>

enum { LONGEST_CONTENT = 256 << 10 }; // Excel stops at 32,767 characters
// expat keeps each open element, and reads an unfinished tag again with each piece.
enum { MOST_DEPTH = 256, LONGEST_TAG = 4 << 20 };

static const char *local_name(const char *name) {
    for (const char *at = name; *at; at++)
        if (*at == ':') return at + 1;
    return name;
}

const char *xml_attribute(const char **attributes, const char *name, const char *otherwise) {
    for (; *attributes; attributes += 2)
        if (str_equal(local_name(*attributes), name)) return attributes[1];
    return otherwise;
}

static void enter(void *context, const char *name, const char **attributes) {
    XmlWalk *walk = context;
    if (++walk->depth > MOST_DEPTH)
        fail(walk->error, ERROR_DATA, "its elements nest more than %d deep", MOST_DEPTH);
    if (!failed(walk->error)) walk->enter(walk, local_name(name), attributes);
}

static void leave(void *context, const char *name) {
    XmlWalk *walk = context;
    walk->depth--;
    if (walk->leave && !failed(walk->error)) walk->leave(walk, local_name(name));
}

static void take_text(void *context, const char *text, int length) {
    XmlWalk *walk = context;
    if (!walk->takes_text || failed(walk->error)) return;
    text_append_n(&walk->text, text, (size_t)length);
    if (walk->text.length > LONGEST_CONTENT)
        fail(walk->error, ERROR_DATA, "an element is longer than %s",
             bytes_text(LONGEST_CONTENT).text);
}

static void refuse_type(void *context, const char *name, const char *system, const char *id,
                        int has_subset) {
    fail(((XmlWalk *)context)->error, ERROR_DATA, "it has a DOCTYPE, which kiln does not read");
}

bool xml_walk(XmlWalk *walk, Bytes document) {
    enum { PIECE = 1 << 16 };
    XML_Parser parser = XML_ParserCreate(NULL);
    if (!parser) return fail(walk->error, ERROR_RUN, "cannot start to read XML");
    XML_SetUserData(parser, walk);
    XML_SetElementHandler(parser, enter, leave);
    XML_SetCharacterDataHandler(parser, take_text);
    XML_SetStartDoctypeDeclHandler(parser, refuse_type);
    int64_t parsed = 0;
    for (size_t at = 0; at <= document.size && !failed(walk->error); at += PIECE) {
        int size = (int)min_i64(PIECE, (int64_t)(document.size - at));
        if (XML_Parse(parser, (const char *)document.data + at, size, size < PIECE) !=
            XML_STATUS_OK)
            fail(walk->error, ERROR_DATA, "its XML is damaged: %s",
                 XML_ErrorString(XML_GetErrorCode(parser)));
        else if ((parsed = max_i64(parsed, XML_GetCurrentByteIndex(parser))) + LONGEST_TAG <
                 (int64_t)at)
            fail(walk->error, ERROR_DATA, "a tag is longer than %s", bytes_text(LONGEST_TAG).text);
    }
    XML_ParserFree(parser);
    return !failed(walk->error);
}
