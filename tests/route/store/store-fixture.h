/* A RouteFixture with a SQLite store. */

#pragma once

#include "route-fixture.h"

/* The store is in the directory of @predecessor, or if that is NULL in the new fixture's own. */
RouteFixture *fixture_new_with_store (RouteFixture *predecessor);

/* Likewise with the store of memory-store.c, which only one fixture at a time may use. */
RouteFixture *fixture_new_with_memory_store (void);

void fixture_restart (RouteFixture *fixture);
void fixture_force_stop (RouteFixture *fixture); /* asserts that it stores all the messages that it abandons */
DroverStoreCounts fixture_count_stored (RouteFixture *fixture);
void fixture_assert_stored (RouteFixture *fixture, const char *expected_bodies); /* separated by spaces */
void fixture_replay (RouteFixture *fixture); /* makes every kept message restorable */
