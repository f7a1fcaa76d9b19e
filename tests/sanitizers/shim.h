/* Annotates the synchronization of an uninstrumented GLib for ThreadSanitizer.
 *
 * The shim is linked into each executable and interposes GLib's functions, so calls from Drover, its plugins, GObject
 * and GIO reach it first. Each wrapper annotates the happens-before edge that the real function creates, and calls that
 * function. Calls within libglib are bound at link time and cannot be interposed, which is why queues, sources and
 * reference counts need their own wrappers.
 *
 * The shim itself is not instrumented, so its own atomic operations create no edges for ThreadSanitizer.
 */

#pragma once

#include <dlfcn.h>
#include <gio/gio.h>

/* From sanitizer/tsan_interface.h, which the linter's compiler may lack. */
void __tsan_acquire (void *address);
void __tsan_release (void *address);

/* The next definition of @name, which the shim interposes. */
#define REAL(name)                                                                                                     \
  ({                                                                                                                   \
    static gpointer cached;                                                                                            \
    gpointer found = __atomic_load_n (&cached, __ATOMIC_RELAXED);                                                      \
    if (found == NULL)                                                                                                 \
      {                                                                                                                \
        found = dlsym (RTLD_NEXT, #name);                                                                              \
        __atomic_store_n (&cached, found, __ATOMIC_RELAXED);                                                           \
      }                                                                                                                \
    (__typeof__ (&(name))) found;                                                                                      \
  })

static inline void
acquire (const volatile void *address)
{
  if (address != NULL)
    __tsan_acquire ((void *) address);
}

static inline void
release (const volatile void *address)
{
  if (address != NULL)
    __tsan_release ((void *) address);
}

/* Wraps a function that has release semantics on @address. */
#define RELEASES(type, name, parameters, arguments, address)                                                           \
  type (name) parameters                                                                                               \
  {                                                                                                                    \
    release (address);                                                                                                 \
    return REAL (name) arguments;                                                                                      \
  }

/* Wraps a function that has acquire semantics on @address. */
#define ACQUIRES(name, parameters, arguments, address)                                                                 \
  void (name) parameters                                                                                               \
  {                                                                                                                    \
    REAL (name) arguments;                                                                                             \
    acquire (address);                                                                                                 \
  }

/* Wraps a function that has acquire semantics on @address only if its result is nonzero. */
#define ACQUIRES_IF(type, name, parameters, arguments, address)                                                        \
  type (name) parameters                                                                                               \
  {                                                                                                                    \
    type result = REAL (name) arguments;                                                                               \
    if (result)                                                                                                        \
      acquire (address);                                                                                               \
    return result;                                                                                                     \
  }

/* Wraps a function that releases @address on entry and acquires it on return. */
#define RELEASES_AND_ACQUIRES(type, name, parameters, arguments, address)                                              \
  type (name) parameters                                                                                               \
  {                                                                                                                    \
    release (address);                                                                                                 \
    type result = REAL (name) arguments;                                                                               \
    acquire (address);                                                                                                 \
    return result;                                                                                                     \
  }
