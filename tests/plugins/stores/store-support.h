/* Helpers that the store's tests share. */

#pragma once

#include "test-support.h"

int run_store_tests (void);
char *get_test_path (const char *name);
DroverStore *try_open_store (const char *const *paths, guint64 max_size, GError **error);
DroverStore *open_store (void);
DroverExchange *decode_message (DroverStoredMessage *message);
void assert_value (DroverValue *value, DroverValueType type, const char *text);
