/* On a fault in the guard region of a virtual thread's stack, prints a message that names the task, and aborts. Any
 * other fault is forwarded to the previous SIGSEGV handler. */

#pragma once

#include <glib.h>

/* A carrier calls the first when it starts, and passes the result to the second when it exits. */
gpointer overflow_register_thread (void);
void overflow_unregister_thread (gpointer signal_stack);
