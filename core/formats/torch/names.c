// Tells the names that a pickle of data has from those of code.
//
// kiln runs neither, so its own safety does not rest on these lists. A function is refused because
// the file then is a program, whose result kiln cannot know, and which its user should hear about.
#include "core/formats/torch/container.h"

#include <ctype.h>
#include <fnmatch.h>

enum { MOST_CLASSES = 4 };

// Patterns, with the alternatives of FNM_EXTMATCH. These make tensors and plain containers.
static const char *const plain[] = {
    "torch._utils._rebuild_*",
    "torch.?(_)tensor._rebuild_from_type*",
    "torch.@(*Storage|Size|Tensor|nn.parameter.Parameter|serialization._get_layout|device)",
    "torch.@(?(b)float|?(q)?(u)int|complex|bits)[0-9]*",
    "torch.@(bool|per_tensor_*|per_channel_*)",
    "torch.storage._load_from_bytes",
    "collections.@(OrderedDict|defaultdict|Counter|deque)",
    "@(builtins|__builtin__).@(dict|list|tuple|set|frozenset|slice|?(x)range|object)",
    "@(builtins|__builtin__).@(bool|int|long|float|complex|str|unicode|bytes|bytearray)",
    "copy?(_)reg._reconstructor",
    "_codecs.encode",
    "numpy.@(dtype|?(_)core.multiarray.@(scalar|_reconstruct)|?(_)core.numeric._frombuffer)",
};

// The values that trainers keep beside the weights, and that a pickle makes by a call.
static const char *const settings[] = {
    "numpy.ndarray",
    "functools.partial",
    "datetime.@(date|time|datetime|timedelta|timezone)",
    "@(pathlib|argparse|types|decimal|fractions).*@(Path|Namespace|Decimal|Fraction)",
};

// Likewise, the enums and other classes of these.
#define LIBRARIES "@(torch|torchvision|?(pytorch_)lightning|omegaconf|transformers).*"

static bool is_among(const char *name, const char *const *patterns, int count) {
    for (int i = 0; i < count; i++)
        if (fnmatch(patterns[i], name, FNM_EXTMATCH) == 0) return true;
    return false;
}

// A pickle does not say, so this goes by Python's custom.
static bool looks_like_class(const char *name) {
    const char *last = strrchr(name, '.') + 1;
    return isupper((unsigned char)last[strspn(last, "_")]);
}

bool container_check_names(Container *container, const Pickle *pickle) {
    for (int i = 0; i < pickle->names.count; i++) {
        const Pickled *value = pickle->names.items[i];
        const char *name = (const char *)value->text.data;
        if (is_among(name, plain, COUNT_OF(plain))) continue;
        bool is_data = is_among(name, settings, COUNT_OF(settings)) ||
                       (looks_like_class(name) &&
                        (!value->is_called || fnmatch(LIBRARIES, name, FNM_EXTMATCH) == 0));
        if (!is_data && !container->skips_code) {
            fail(container->error, ERROR_DATA,
                 "%s holds more than data: its pickle %s %s, and kiln runs no code from a file",
                 container->name, value->is_called ? "calls" : "names the function", name);
            return error_hint(container->error, SKIP_CODE_HINT, container->name);
        }
        StringList *classes = &container->classes;
        if (classes->count < MOST_CLASSES && !strings_contain(*classes, name))
            PUSH(container->arena, classes, str_copy(container->arena, name));
        else if (classes->count == MOST_CLASSES)
            PUSH(container->arena, classes, "...");
    }
    return true;
}
