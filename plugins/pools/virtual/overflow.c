/* The SIGSEGV handler that reports stack overflows in virtual threads. */

#include "overflow.h"

#include "fiber.h"

#include <signal.h>
#include <unistd.h>

constexpr gsize SIGNAL_STACK_SIZE = 64 * 1024;

static struct sigaction previous_action; /* constant once the handler is installed */

G_NORETURN static void
report_overflow (Fiber *fiber)
{
  const char *label = drover_thread_get_label ();
  char description[512];
  char message[768];

  fiber_describe (fiber, label != NULL ? label : drover_runner_get_name (fiber->source->runner), description,
                  sizeof description);
  g_snprintf (message, sizeof message,
              "Drover: stack overflow in a virtual thread of %s. Raise drover.threadpool.virtual.stack-size, or use "
              "less stack.\n",
              description);
  (void) !write (STDERR_FILENO, message, strlen (message));
  abort ();
}

static void
forward_signal (int signal_number, siginfo_t *info, void *context)
{
  gboolean was_sent = info->si_code <= 0;

  if (previous_action.sa_handler == SIG_IGN && was_sent)
    return;

  if (previous_action.sa_handler == SIG_DFL || previous_action.sa_handler == SIG_IGN)
    {
      /* With the default action restored, the process terminates on return: a fault repeats, and a raised signal is
       * delivered. */
      signal (signal_number, SIG_DFL);
      if (was_sent || info->si_code == SI_KERNEL)
        raise (signal_number);
      return;
    }

  if (previous_action.sa_flags & SA_RESETHAND)
    signal (signal_number, SIG_DFL);
  if (previous_action.sa_flags & SA_SIGINFO)
    previous_action.sa_sigaction (signal_number, info, context);
  else
    previous_action.sa_handler (signal_number);
}

static void
handle_fault (int signal_number, siginfo_t *info, void *context)
{
  Fiber *fiber = current_carrier != NULL ? carrier_get_running_fiber (current_carrier) : NULL;

  if (fiber != NULL && info->si_code > 0
      && (guintptr) fiber->stack.bottom - (guintptr) info->si_addr - 1 < STACK_GUARD_SIZE)
    report_overflow (fiber);
  forward_signal (signal_number, info, context);
}

gpointer
overflow_register_thread (void)
{
  static gsize is_installed;
  sigset_t signals;
  stack_t stack;

  if (g_once_init_enter (&is_installed))
    {
      struct sigaction action = { .sa_sigaction = handle_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK };

      sigaction (SIGSEGV, NULL, &previous_action);
      sigaction (SIGSEGV, &action, NULL);
      g_once_init_leave (&is_installed, TRUE);
    }

  /* This thread inherited its signal mask, which may block every signal. */
  sigemptyset (&signals);
  sigaddset (&signals, SIGSEGV);
  pthread_sigmask (SIG_UNBLOCK, &signals, NULL);

  /* A sanitizer has already given each thread an alternate signal stack. */
  if (sigaltstack (NULL, &stack) == 0 && (stack.ss_flags & SS_DISABLE) == 0)
    return NULL;

  stack = (stack_t){ .ss_sp = g_malloc (SIGNAL_STACK_SIZE), .ss_size = SIGNAL_STACK_SIZE };
  sigaltstack (&stack, NULL);
  return stack.ss_sp;
}

void
overflow_unregister_thread (gpointer signal_stack)
{
  if (signal_stack != NULL)
    sigaltstack (&(stack_t){ .ss_flags = SS_DISABLE }, NULL);
  g_free (signal_stack);
}
