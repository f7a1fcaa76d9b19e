#pragma once

#include <drover/drover-version.h>
#include <gio/gio.h>

#ifndef __GI_SCANNER__

/* Exports a symbol from the library, or the descriptor from a plugin. */
#define DROVER_API __attribute__ ((visibility ("default")))

/*
 * Each exported function is marked with the release that added it. A program that must also run on an older release
 * defines DROVER_VERSION_MAX_ALLOWED, for example as DROVER_VERSION_0_1, and gets a warning for each newer function
 * that it uses.
 */
#ifndef DROVER_VERSION_MAX_ALLOWED
#define DROVER_VERSION_MAX_ALLOWED G_ENCODE_VERSION (DROVER_MAJOR_VERSION, DROVER_MINOR_VERSION)
#endif

#define DROVER_VERSION_0_1 G_ENCODE_VERSION (0, 1)
#define DROVER_VERSION_0_2 G_ENCODE_VERSION (0, 2)

#define DROVER_AVAILABLE_IN_0_1 DROVER_API

#if DROVER_VERSION_MAX_ALLOWED < DROVER_VERSION_0_2
#define DROVER_AVAILABLE_IN_0_2 G_UNAVAILABLE (0, 2) DROVER_API
#else
#define DROVER_AVAILABLE_IN_0_2 DROVER_API
#endif

#else

#define DROVER_API
#define DROVER_AVAILABLE_IN_0_1
#define DROVER_AVAILABLE_IN_0_2

#endif
