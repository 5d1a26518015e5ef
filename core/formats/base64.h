// Bytes as Base64, with padding and without line breaks.
#pragma once

#include "core/base/file.h"

void text_append_base64(Text *text, Bytes bytes);
