// kiln bridge: the Python program that serves an environment.
#include "core/data/environments/bridge.h"

#include "cli/command.h"

#include <stdio.h>

static bool run(Invocation *call, Error *error) {
    fputs(bridge_source, stdout);
    return true;
}

const Command bridge_command = {
    "bridge",
    "",
    "print the Python program that serves a Gymnasium environment",
    "kiln starts it by itself, unless dataset.address names one that runs already, as beside a\n"
    "simulator on another machine. It needs gymnasium and pyzmq.\n"
    "\n"
    "  kiln bridge > kiln_bridge.py\n"
    "  python kiln_bridge.py CartPole-v1 --bind tcp://127.0.0.1:5555\n"
    "  kiln train rl/ppo_gymnasium dataset.id=null dataset.address=tcp://127.0.0.1:5555\n",
    .run = run,
};
