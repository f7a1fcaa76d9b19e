/* Prints what a test case expected, and the state of its pools, when it fails or hangs. */

#pragma once

#include <drover/drover.h>

/* Handles the signals of a timeout and of a failed assertion. The process still dies of the signal. */
void failure_report_install (void);

/* Names the running test case and its manager, which stays alive until the next call. Both may be NULL. */
void failure_report_set_subject (const char *case_name, DroverExecutorManager *manager);
