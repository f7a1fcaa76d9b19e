/* Runs Python callables on a pool. Introspection would create a closure per task and a thread state per call,
 * which costs more than most tasks do, and resets threading.local between tasks. */

#include <Python.h>

#include <drover/drover.h>
#include <internal/atomic.h>
#include <pthread.h>

constexpr gint64 SIGNAL_CHECK_INTERVAL = 50 * G_TIME_SPAN_MILLISECOND;

/* Unlike a pthread key's destructor, this runs while the thread still has the interpreter's own key. */
extern int __cxa_thread_atexit_impl (void (*func) (void *), void *data, void *library);
extern void *__dso_handle;

/* One submitted call. Only one thread at a time accesses it. */
typedef struct
{
  PyObject *call; /* a _Call of Drover.py; NULL once it has been run or discarded */
} Job;

/* Checking `is_closed` is not enough: the interpreter may be finalized between the check and acquiring the GIL. So a
 * thread is counted in `attaching_threads` until it has the GIL. Exit waits for those threads, but never for a task. */
static _Atomic gboolean is_closed;
static _Atomic int attaching_threads;

static gboolean
try_begin_attach (void)
{
  atomic_fetch_add (&attaching_threads, 1);
  if (!atomic_load (&is_closed))
    return TRUE;

  atomic_fetch_sub (&attaching_threads, 1);
  return FALSE;
}

static PyObject *
close_interpreter (PyObject *module, PyObject *unused)
{
  PyThreadState *state = PyEval_SaveThread ();

  atomic_store (&is_closed, TRUE);
  while (atomic_load (&attaching_threads) > 0)
    g_usleep (100);
  PyEval_RestoreThread (state);
  Py_RETURN_NONE;
}

/* The counted threads do not exist in a forked child. */
static void
reset_after_fork (void)
{
  attaching_threads = 0;
}

static void
free_thread_state (void *state)
{
  if (!try_begin_attach ())
    return;

  /* PyGILState_Release () would free `state` twice if a thread-local object's finalizer acquired the GIL. */
  PyEval_RestoreThread (state);
  atomic_fetch_sub (&attaching_threads, 1);
  PyThreadState_Clear (state);
  PyThreadState_DeleteCurrent ();
}

/* Called in a callback. If the thread state was created for this call only, keeps it until the thread exits. */
static void
keep_thread_state (void)
{
  PyThreadState *state = PyThreadState_Get ();

  if (state->gilstate_counter > 1)
    return;

  PyGILState_Ensure ();
  __cxa_thread_atexit_impl (free_thread_state, state, &__dso_handle);
}

static PyObject *
retain_thread_state (PyObject *module, PyObject *unused)
{
  keep_thread_state ();
  Py_RETURN_NONE;
}

/* A call from Python that Ctrl-C can interrupt. It stores the signal handler's exception until the call returns. */
typedef struct InterruptScope
{
  struct InterruptScope *outer;
  DroverInterruptCheck outer_check;
  gint64 next_check;
  PyObject *type, *value, *traceback;
} InterruptScope;

static thread_local InterruptScope *current_scope;

static gboolean
is_interrupted (void)
{
  gint64 now = g_get_monotonic_time ();

  /* Acquiring the GIL at every short wait would slow the pool down. Only the main thread runs signal handlers. */
  if (current_scope->type == NULL && now >= current_scope->next_check && gettid () == getpid ())
    {
      PyGILState_STATE state = PyGILState_Ensure ();

      current_scope->next_check = now + SIGNAL_CHECK_INTERVAL;
      if (PyErr_CheckSignals () != 0)
        PyErr_Fetch (&current_scope->type, &current_scope->value, &current_scope->traceback);
      PyGILState_Release (state);
    }

  return current_scope->type != NULL;
}

static void
interrupt_scope_begin (InterruptScope *self)
{
  *self = (InterruptScope){ current_scope, drover_thread_set_interrupt_check (is_interrupted),
                            g_get_monotonic_time () + SIGNAL_CHECK_INTERVAL };
  current_scope = self;
}

/* Returns FALSE if the scope was interrupted, and raises the stored exception instead of any pending one. */
static gboolean
interrupt_scope_end (InterruptScope *self)
{
  current_scope = self->outer;
  drover_thread_set_interrupt_check (self->outer_check);
  if (self->type != NULL)
    PyErr_Restore (self->type, self->value, self->traceback);
  return self->type == NULL;
}

static PyObject *
call_interruptibly (PyObject *module, PyObject *function)
{
  InterruptScope scope;

  interrupt_scope_begin (&scope);

  PyObject *result = PyObject_CallNoArgs (function);

  if (!interrupt_scope_end (&scope))
    Py_CLEAR (result);
  return result;
}

/* Calls `method` of the job's _Call, releases the _Call, and returns whether the method returned True. */
static gboolean
finish_job (Job *job, const char *method)
{
  if (!try_begin_attach ())
    return FALSE;

  PyGILState_STATE state = PyGILState_Ensure ();

  keep_thread_state ();
  atomic_fetch_sub (&attaching_threads, 1);

  PyObject *result = PyObject_CallMethod (job->call, method, NULL);
  gboolean succeeded = result == Py_True;

  /* Under CallerRuns, KeyboardInterrupt is raised in the task, but belongs to the submitter. */
  if (result == NULL && current_scope != NULL && current_scope->type == NULL
      && PyErr_ExceptionMatches (PyExc_KeyboardInterrupt))
    PyErr_Fetch (&current_scope->type, &current_scope->value, &current_scope->traceback);
  else if (result == NULL)
    PyErr_WriteUnraisable (job->call);
  Py_XDECREF (result);
  Py_CLEAR (job->call);
  PyGILState_Release (state);
  return succeeded;
}

static gboolean
run_job (gpointer job, GError **error)
{
  return finish_job (job, "run");
}

static gpointer
discard_job (gpointer job, GError **error)
{
  finish_job (job, "discard");
  return NULL;
}

static void
job_free (gpointer data)
{
  g_autofree Job *job = data;

  if (job->call != NULL)
    drover_run_blocking (discard_job, job, NULL);
}

/* Submits without releasing the GIL, if the pool has room: reacquiring it from a worker costs more than most tasks. */
static gboolean
try_submit (DroverExecutor *pool, PyObject *call)
{
  Job *job = g_memdup2 (&(Job){ call }, sizeof (Job));
  g_autoptr (DroverFuture) future =
      drover_executor_try_attempt (pool, DROVER_PLACEMENT_PLATFORM_THREAD, run_job, job, job_free);

  if (future == NULL)
    g_free (job);
  return future != NULL;
}

static PyObject *
submit_calls (PyObject *module, PyObject *arguments)
{
  g_autoptr (GError) error = NULL;
  PyObject *capsule, *calls;

  if (!PyArg_ParseTuple (arguments, "OO!", &capsule, &PyTuple_Type, &calls))
    return NULL;

  if (atomic_load (&is_closed))
    return PyErr_Format (PyExc_RuntimeError, "cannot submit a task: the interpreter is exiting");

  DroverExecutor *pool = PyCapsule_GetPointer (capsule, NULL);
  Py_ssize_t count = PyTuple_GET_SIZE (calls);

  if (pool == NULL)
    return NULL;
  for (Py_ssize_t i = 0; i < count; i++)
    Py_INCREF (PyTuple_GET_ITEM (calls, i));
  if (count == 1 && try_submit (pool, PyTuple_GET_ITEM (calls, 0)))
    Py_RETURN_NONE;

  InterruptScope scope;

  interrupt_scope_begin (&scope);

  /* Release the GIL: on a full pool the caller may wait for tasks that need it. */
  PyThreadState *state = PyEval_SaveThread ();

  for (Py_ssize_t i = 0; i < count; i++)
    {
      Job *job = g_new (Job, 1);
      g_autoptr (DroverFuture) future = NULL;

      job->call = PyTuple_GET_ITEM (calls, i);
      if (error == NULL && scope.type == NULL)
        future = drover_executor_attempt (pool, DROVER_PLACEMENT_PLATFORM_THREAD, run_job, job, job_free, &error);
      else
        job_free (job);
    }

  PyEval_RestoreThread (state);
  if (!interrupt_scope_end (&scope))
    return NULL;
  if (error == NULL)
    Py_RETURN_NONE;

  return Py_BuildValue ("ssi", error->message, g_quark_to_string (error->domain), error->code);
}

PyMODINIT_FUNC PyInit__drover (void);

PyMODINIT_FUNC
PyInit__drover (void)
{
  static PyMethodDef methods[] = { { "submit", submit_calls, METH_VARARGS },
                                   { "call_interruptibly", call_interruptibly, METH_O },
                                   { "retain_thread_state", retain_thread_state, METH_NOARGS },
                                   { "close", close_interpreter, METH_NOARGS },
                                   { NULL } };
  static PyModuleDef module = { PyModuleDef_HEAD_INIT, "_drover", NULL, -1, methods };

  pthread_atfork (NULL, NULL, reset_after_fork);
  return PyModule_Create (&module);
}
