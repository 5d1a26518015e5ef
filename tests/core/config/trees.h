// Trees from and to one line of YAML, for tests.
#pragma once

#include "core/config/yaml.h"
#include "tests/support/test.h"

static inline Value *tree(const char *yaml) {
    Value *value = yaml_parse(test_arena, "test.yaml", yaml, test_error);
    ASSERT_OK(value);
    return value;
}

static inline const char *flat(const Value *value) {
    return yaml_format_inline(test_arena, value);
}

static inline const char *repeated(const char *text, int times) {
    Text out = {.arena = test_arena};
    for (int i = 0; i < times; i++)
        text_append(&out, text);
    return text_string(&out);
}
