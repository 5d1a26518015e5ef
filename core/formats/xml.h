// Walks XML documents, on expat.
#pragma once

#include "core/base/file.h"

typedef struct XmlWalk XmlWalk;

// Names come without their prefix. A visitor stops the walk by filling the error.
struct XmlWalk {
    void (*enter)(XmlWalk *walk, const char *name, const char **attributes);
    void (*leave)(XmlWalk *walk, const char *name); // optional
    void *context;
    Error *error;
    Text text;       // gathers the content of elements
    bool takes_text; // while this is set

    int depth; // private
};

// A document type, which alone could define entities, is refused. Failures are ERROR_DATA.
bool xml_walk(XmlWalk *walk, Bytes document);
// `otherwise` if the element lacks it.
const char *xml_attribute(const char **attributes, const char *name, const char *otherwise);
