/* Starts a pool's threads with the attributes of the thread that created the pool. */

#pragma once

#include <glib.h>

typedef struct _DroverThreadSpawner DroverThreadSpawner;

/* Returns a reference to the spawner for the calling thread's current attributes, except for @nice and @cpu_list,
 * either of which may be NULL. @cpu_list is valid for drover_cpu_set_parse (). Fails if the system refuses them. */
[[nodiscard]] DroverThreadSpawner *drover_thread_spawner_acquire (const int *nice, const char *cpu_list,
                                                                  GError **error);
void drover_thread_spawner_release (DroverThreadSpawner *self);

/* Calls @func on a thread that has the spawner's attributes, so that any thread that it starts inherits them. It blocks
 * the kernel thread until @func returns. @func must not use a spawner, or take a lock that a caller of this may
 * hold. */
void drover_thread_spawner_call (DroverThreadSpawner *self, void (*func) (gpointer data), gpointer data);
