/* What the conformance test cases for strategies, components and interceptors share with main.c. */

#pragma once

#include "conformance.h"

/* Each registers its test cases under /@name/. */
void strategy_add_tests (const char *name);
void interceptor_add_tests (const char *name);
void component_add_tests (const char *name, const char *uri);

/* Fails the test case unless @call, whose last argument is `&error`, succeeds. */
#define assert_succeeds(call)                                                                                          \
  G_STMT_START                                                                                                         \
  {                                                                                                                    \
    g_autoptr (GError) error = NULL;                                                                                   \
    if (!(call))                                                                                                       \
      g_error ("%s", error->message);                                                                                  \
  }                                                                                                                    \
  G_STMT_END

/* Registers @func as the test /@name/@case_name. */
void add_test_case (const char *name, const char *case_name, GTestFunc func);
