/* The subcommands of drover, and the helpers that they share. */

#pragma once

#include "../common/print-error.h"

#include <drover/drover.h>
#include <stdio.h>

ExitStatus command_run (int argc, char **argv);
ExitStatus command_check (int argc, char **argv);
ExitStatus command_ps (int argc, char **argv);
ExitStatus command_top (int argc, char **argv);
ExitStatus command_ctl (int argc, char **argv);
ExitStatus command_store (int argc, char **argv);
ExitStatus command_graph (int argc, char **argv);
ExitStatus command_inspect (int argc, char **argv);
ExitStatus command_plugin (int argc, char **argv);

/* The arguments that `run`, `check`, `graph` and `inspect` have in common. */
typedef struct
{
  GPtrArray *options; /* KEY=VALUE */
  char **operands;
} Arguments;

void arguments_clear (Arguments *arguments);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Arguments, arguments_clear)

gboolean arguments_parse (Arguments *arguments, int argc, char **argv, const char *operands, const char *summary,
                          const GOptionEntry *entries);
gboolean load_routes (DroverContext *context, Arguments *arguments);
char *get_helper_path (const char *name, GError **error);

void log_output_open (void);
void log_output_write (const char *line, gsize size);
void log_output_set_deadline (gint64 deadline);
guint64 log_output_flush (gboolean is_urgent);
void log_writer_install (gboolean as_json);
void systemd_connect_signals (DroverContext *context);
void systemd_reload (DroverContext *context);
