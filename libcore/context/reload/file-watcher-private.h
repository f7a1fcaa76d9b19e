/* Detects changes to the files of a configuration. It is used in the context's main context. */

#pragma once

#include "context/loader/configuration-private.h"

typedef struct _DroverFileWatcher DroverFileWatcher;

/* Called when the files have changed. It is not called again until drover_file_watcher_resume (). */
typedef void (*DroverFilesChangedFunc) (gpointer user_data);

DroverFileWatcher *drover_file_watcher_new (DroverConfiguration *configuration, GMainContext *main_context,
                                            DroverFilesChangedFunc on_changed, gpointer user_data);
void drover_file_watcher_free (DroverFileWatcher *self);
void drover_file_watcher_resume (DroverFileWatcher *self);
