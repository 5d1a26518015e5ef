// kiln header: the C header that plugins are written against.
#include "cli/command.h"
#include "core/plugin/compiler.h"

#include <stdio.h>

static bool run(Invocation *call, Error *error) {
    fputs(plugin_header, stdout);
    return true;
}

const Command header_command = {
    "header",
    "",
    "print kiln.h, which plugins are written against",
    "A C file in `plugins` gets it by itself. This is for an editor, or for a shared library of\n"
    "your own:\n"
    "\n"
    "  kiln header > kiln.h\n"
    "  cc -O2 -shared -fPIC -fvisibility=hidden mine.c -o mine.so -lm\n"
    "  kiln list loss plugins=mine.so\n",
    .run = run,
};
