/*
 * The project's one dialect of atomics: `_Atomic` fields and <stdatomic.h>. An operation with no memory order in its
 * name is sequentially consistent, and so is a plain read or assignment of such a field.
 */

#pragma once

#include <glib.h>
#include <stdatomic.h>

#define load_relaxed(object) atomic_load_explicit ((object), memory_order_relaxed)
#define load_acquire(object) atomic_load_explicit ((object), memory_order_acquire)
#define store_relaxed(object, value) atomic_store_explicit ((object), (value), memory_order_relaxed)
#define store_release(object, value) atomic_store_explicit ((object), (value), memory_order_release)
#define add_relaxed(object, value) atomic_fetch_add_explicit ((object), (value), memory_order_relaxed)
#define subtract_relaxed(object, value) atomic_fetch_sub_explicit ((object), (value), memory_order_relaxed)

/* Adds without a read-modify-write instruction. Writers must be serialized: by one owner thread, or by a lock. */
#define add_single_writer(object, value) store_relaxed ((object), load_relaxed (object) + (value))

constexpr gsize CACHE_LINE_SIZE = 64;

/* Keeps the fields before and after it on different cache lines, whatever the alignment of the structure. */
#define CACHE_LINE_PADDING guint64 G_PASTE (padding_, __LINE__)[CACHE_LINE_SIZE / sizeof (guint64)]
