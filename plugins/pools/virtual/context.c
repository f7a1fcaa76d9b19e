/* The two implementations of context switching, Boost.Context and ucontext, with the sanitizer annotations. */

#include "context.h"

#include <internal/tsan.h>

#if __has_include(<valgrind/valgrind.h>)
#include <valgrind/valgrind.h>
#else
#define VALGRIND_STACK_REGISTER(start, end) 0
#define VALGRIND_STACK_DEREGISTER(id)
#endif

/* Weak symbols, so that a program built with a sanitizer gets the annotations even if Drover was built without it. */
#define WEAK __attribute__ ((weak, visibility ("default")))
WEAK void __asan_unpoison_memory_region (const volatile void *address, size_t size);
WEAK void __sanitizer_start_switch_fiber (void **fake_stack, const void *bottom, size_t size);
WEAK void __sanitizer_finish_switch_fiber (void *fake_stack, const void **old_bottom, size_t *old_size);
WEAK void *__tsan_get_current_fiber (void);
WEAK void *__tsan_create_fiber (unsigned flags);
WEAK void __tsan_switch_to_fiber (void *fiber, unsigned flags);
WEAK void __tsan_destroy_fiber (void *fiber);

#define WITH_ADDRESS_SANITIZER G_UNLIKELY (__sanitizer_start_switch_fiber != NULL)
#define WITH_THREAD_SANITIZER G_UNLIKELY (__tsan_switch_to_fiber != NULL)

/* No function may return between the call to __tsan_switch_to_fiber() and the actual switch. */
#define ALWAYS_INLINE static inline __attribute__ ((always_inline))

static void
finish_switch (Context *self, gpointer fake_stack)
{
  if (WITH_ADDRESS_SANITIZER)
    __sanitizer_finish_switch_fiber (fake_stack, &self->resumer->stack_bottom, &self->resumer->stack_size);
}

#ifdef HAVE_BOOST_CONTEXT

/* As in boost/context/detail/fcontext.hpp, which C cannot include. */
typedef struct
{
  gpointer registers;
  gpointer data;
} Transfer;

Transfer jump_fcontext (gpointer to, gpointer data);
Transfer ontop_fcontext (gpointer to, gpointer data, Transfer (*function) (Transfer));
gpointer make_fcontext (gpointer stack_top, gsize size, void (*entry) (Transfer));

static Transfer
save_resumer (Transfer from)
{
  ((Context *) from.data)->resumer->registers = from.registers;
  return from;
}

static void
run_entry (Transfer from)
{
  Context *self = save_resumer (from).data;

  self->has_started = TRUE;
  finish_switch (self, NULL);
  self->entry (self);
}

static void
init_registers (Context *self, char *stack_bottom)
{
  self->registers = make_fcontext (stack_bottom + self->stack_size, self->stack_size, run_entry);
}

/* jump_fcontext() is called but exits with a jump, which unbalances the CPU's return address stack and mispredicts
 * every return in the resumed thread. With ontop_fcontext(), save_resumer() executes the matching return. */
ALWAYS_INLINE void
jump_to_context (Context *self, Context *next)
{
  if (G_LIKELY (next->has_started))
    ontop_fcontext (next->registers, next, save_resumer);
  else
    jump_fcontext (next->registers, next);
}

#else

/* makecontext() passes only int arguments, so a new context reads its own address from here. */
static _Thread_local Context *target_context;

static void
run_entry (void)
{
  Context *self = target_context;

  finish_switch (self, NULL);
  self->entry (self);
}

static void
init_registers (Context *self, char *stack_bottom)
{
  getcontext (&self->registers);
  self->registers.uc_stack = (stack_t){ .ss_sp = stack_bottom, .ss_size = self->stack_size };
  self->registers.uc_link = NULL;
  makecontext (&self->registers, run_entry, 0);
}

ALWAYS_INLINE void
jump_to_context (Context *self, Context *next)
{
  target_context = next;
  swapcontext (&self->registers, &next->registers);
}

#endif

void
context_init_from_thread (Context *self)
{
  *self = (Context){ .has_started = TRUE };
  if (WITH_THREAD_SANITIZER)
    self->thread_sanitizer_fiber = __tsan_get_current_fiber ();
}

void
context_init (Context *self, char *stack_bottom, gsize stack_size, void (*entry) (Context *self))
{
  tsan_acquire (stack_bottom); /* the stack's previous thread may have run on another carrier */
  self->has_started = FALSE;
  self->entry = entry;
  self->stack_bottom = stack_bottom;
  self->stack_size = stack_size;
  self->thread_sanitizer_fiber = WITH_THREAD_SANITIZER ? __tsan_create_fiber (0) : NULL;
  self->valgrind_stack = VALGRIND_STACK_REGISTER (stack_bottom, stack_bottom + stack_size);
  init_registers (self, stack_bottom);
}

void
context_clear (Context *self)
{
  tsan_release (self->stack_bottom);
  VALGRIND_STACK_DEREGISTER (self->valgrind_stack);
  if (WITH_THREAD_SANITIZER)
    __tsan_destroy_fiber (self->thread_sanitizer_fiber);
  /* The context's last frames never returned, so their red zones are still poisoned. */
  if (WITH_ADDRESS_SANITIZER)
    __asan_unpoison_memory_region (self->stack_bottom, self->stack_size);
}

ALWAYS_INLINE void
start_switch (Context *self, Context *next, gpointer *fake_stack)
{
  next->resumer = self;
  if (WITH_ADDRESS_SANITIZER)
    __sanitizer_start_switch_fiber (fake_stack, next->stack_bottom, next->stack_size);
  if (WITH_THREAD_SANITIZER)
    __tsan_switch_to_fiber (next->thread_sanitizer_fiber, 0);
  jump_to_context (self, next);
}

void
context_switch (Context *self, Context *next)
{
  gpointer fake_stack = NULL;

  start_switch (self, next, &fake_stack);
  finish_switch (self, fake_stack);
}

void
context_leave (Context *self, Context *next)
{
  start_switch (self, next, NULL);
  g_assert_not_reached ();
}
