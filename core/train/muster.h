// Brings the ranks to the same start, and checks that they are there. All of this is collective.
#pragma once

#include "core/compile/device.h"
#include "core/train/run/launch.h"

// Takes the launch that the leader has prepared, or its failure, and gives each other rank one that
// continues the same checkpoint or starts the same run. Theirs have no folder. A rank that does not
// see the leader's files is sent a copy. Only the settings of a rank's hardware may differ.
Launch *muster_launch(Arena *arena, const Registry *registry, const LaunchRequest *request,
                      Launch *leaders, Error *error);
// `fingerprint` is that of the data.
bool muster_work(const char *fingerprint, const Device *device, Error *error);
