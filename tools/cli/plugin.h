/* The subcommands of drover plugin. */

#pragma once

#include "command.h"

ExitStatus plugin_new (int argc, char **argv);
ExitStatus plugin_test (int argc, char **argv);
