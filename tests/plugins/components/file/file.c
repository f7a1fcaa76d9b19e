/* Tests of the file component's consumer and producer. */

#include "route-fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/file.h>
#include <sys/inotify.h>

#define CONSUMER_URI "file:{{directory}}/in?initialDelay=0&delay=1"

static void
assert_file_content (RouteFixture *fixture, const char *name, const char *expected)
{
  g_autofree char *content = fixture_read_file (fixture, name);

  g_assert_cmpstr (content, ==, expected);
}

static void
test_moved_when_acknowledged (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_write_file (fixture, "in/a.txt", "a");
  fixture_start (fixture, "- route: {id: consumer, from: {uri: '" CONSUMER_URI "', steps: [{to: 'seda:next'}]}}\n"
                          "- from: {uri: 'seda:next', steps: [{threads: {poolSize: 2}}, {process: await_latch}, {to: "
                          "'file:{{directory}}/out'}]}\n");
  wait_for_entered (fixture, 1);

  /* A second file proves that the directory was polled again in the meantime. */
  fixture_write_file (fixture, "in/b.txt", "b");
  wait_until (fixture_get_statistics (fixture, "consumer").completed == 2);
  g_assert_true (fixture_has_file (fixture, "in/a.txt"));

  fixture_open_latch (fixture);
  fixture_stop (fixture);
  g_assert_cmpuint (fixture_get_statistics (fixture, "consumer").accepted, ==, 2);
  g_assert_false (fixture_has_file (fixture, "in/a.txt"));
  assert_file_content (fixture, "in/.camel/a.txt", "a");
  assert_file_content (fixture, "out/a.txt", "a");
}

static void
test_failed_copy_keeps_source (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_write_file (fixture, "in/bad", "bad");
  fixture_write_file (fixture, "in/good", "good");
  fixture_start (fixture,
                 "- from: {uri: '" CONSUMER_URI "&maxMessagesPerPoll=1', steps: [{to: 'seda:next'}]}\n"
                 "- route: {id: next, from: {uri: 'seda:next', steps: [{filter: {simple: \"${body} == 'bad'\", steps: "
                 "[{process: fail}]}}]}}\n");
  wait_until (fixture_has_file (fixture, "in/.camel/good") && fixture_get_statistics (fixture, "next").failed >= 2);
  fixture_stop (fixture);
  assert_file_content (fixture, "in/bad", "bad");
  g_assert_cmpuint (count_log_lines (", file bad at next/"), >=, 2);
}

static void
test_open_writer (void)
{
  static const char *const read_locks[] = { "lease", "changed" };

  for (gsize i = 0; i < G_N_ELEMENTS (read_locks); i++)
    {
      g_autofree char *option = g_strconcat ("lock=", read_locks[i], NULL);
      g_autoptr (RouteFixture) fixture = fixture_new (option, NULL);
      g_autofree char *path = fixture_build_path (fixture, "in/slow");

      fixture_write_file (fixture, "in/slow", "first ");

      int writer_fd = open (path, O_WRONLY | O_APPEND | O_CLOEXEC);
      gint64 start = g_get_monotonic_time ();

      fixture_write_file (fixture, "in/complete", "complete");
      fixture_start (fixture, "- from: {uri: '" CONSUMER_URI "&readLock={{lock}}', steps: [{process: record}]}");

      /* The open file stays incomplete until the other file has been consumed. */
      while (fixture_get_record_count (fixture) == 0)
        g_assert_true (drover_sleep (1000, NULL, NULL) && (i == 0 || futimens (writer_fd, NULL) == 0));
      if (i == 1)
        g_assert_cmpint (g_get_monotonic_time () - start, >=, G_TIME_SPAN_SECOND);

      g_assert_cmpint (write (writer_fd, "second", 6), ==, 6);
      close (writer_fd);
      wait_until (fixture_get_record_count (fixture) == 2);
      fixture_assert_recorded (fixture, "complete first second");
    }
}

static void
test_replaced_in_flight (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_write_file (fixture, "in/a", "old");
  fixture_start (fixture,
                 "- from: {uri: '" CONSUMER_URI "&delete=true', steps: [{process: record}, {process: await_latch}]}");
  wait_for_entered (fixture, 1);
  fixture_write_file (fixture, "in/a", "newer");
  fixture_open_latch (fixture);
  wait_until (!fixture_has_file (fixture, "in/a"));
  fixture_assert_recorded (fixture, "old newer");
}

static void
test_move_options (void)
{
  static const char *const cases[][3] = {
    { "move=done", "in/sub/done/a.txt", "record" },
    { "move={{directory}}/elsewhere", "elsewhere/a.txt", "record" },
    { "move=../${file:name.noext}.bak", "sub/a.bak", "record" },
    { "move=${file:parent}/.old/${file:onlyname}", "in/sub/.old/a.txt", "record" },
    { "moveFailed=error", "in/sub/error/a.txt", "fail" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (RouteFixture) fixture = fixture_new (NULL);
      g_autofree char *routes = g_strdup_printf ("- route: {id: consumer, from: {uri: '" CONSUMER_URI
                                                 "&recursive=true&exclude=.*\\.TMP&%s', steps: [{process: %s}]}}",
                                                 cases[i][0], cases[i][2]);

      fixture_write_file (fixture, "in/sub/a.txt", "a");
      fixture_write_file (fixture, "in/sub/.hidden", "x");
      fixture_write_file (fixture, "in/b.tmp", "x");
      fixture_start (fixture, routes);
      wait_until (fixture_has_file (fixture, cases[i][1]));
      fixture_write_file (fixture, "in/z.txt", "z");
      wait_until (!fixture_has_file (fixture, "in/z.txt"));
      g_assert_cmpuint (fixture_get_statistics (fixture, "consumer").accepted, ==, 2);
    }
}

static void
test_noop (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_write_file (fixture, "in/a", "a");
  fixture_write_file (fixture, "in/empty", "");
  fixture_start (fixture,
                 "- from: {uri: '" CONSUMER_URI
                 "&noop=true', steps: [{setBody: {simple: '${file:name}:${file:length}'}}, {process: record}]}");
  wait_until (fixture_get_record_count (fixture) == 2);
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, "a:1 empty:0");
  g_assert_true (fixture_has_file (fixture, "in/a"));
}

static void
test_writing (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (fixture,
                 "- from: {uri: 'direct:Override', steps: [{to: 'file:{{directory}}/out?fileName=a'}]}\n"
                 "- from: {uri: 'direct:Append', steps: [{to: 'file:{{directory}}/out?fileName=a&fileExist=Append'}]}\n"
                 "- from: {uri: 'direct:Ignore', steps: [{to: "
                 "'file:{{directory}}/out?fileName=a&fileExist=Ignore&forceWrites=false'}]}\n"
                 "- from: {uri: 'direct:Fail', steps: [{to: 'file:{{directory}}/out?fileName=a&fileExist=Fail'}]}\n"
                 "- from: {uri: 'direct:named', steps: [{setHeader: {name: CamelFileName, simple: '${body}'}}, {to: "
                 "'file:{{directory}}/out'}]}\n");
  fixture_send (fixture, "direct:Override", "long at first");
  fixture_send (fixture, "direct:Override", "1");
  fixture_send (fixture, "direct:Append", "2");
  fixture_send (fixture, "direct:Ignore", "3");
  g_free (fixture_send_failing (fixture, "direct:Fail", "4"));
  assert_file_content (fixture, "out/a", "12");

  static const char *const invalid_names[] = { "../escaped", "x/../../escaped", "../out2/escaped", "", "." };

  for (gsize i = 0; i < G_N_ELEMENTS (invalid_names); i++)
    {
      g_autofree char *message = fixture_send_failing (fixture, "direct:named", invalid_names[i]);

      assert_contains (message, "does not name a file inside the directory");
    }

  fixture_send (fixture, "direct:named", "/new/${body}");
  assert_file_content (fixture, "out/new/${body}", "/new/${body}");

  g_autofree char *path = fixture_build_path (fixture, "out");
  g_autoptr (GDir) out = g_dir_open (path, 0, NULL);
  const char *name;

  while ((name = g_dir_read_name (out)) != NULL)
    g_assert_true (g_str_equal (name, "a") || g_str_equal (name, "new"));
}

static void
test_unwritable_output_directory (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autofree char *output_path = fixture_build_path (fixture, "out");

  fixture_write_file (fixture, "in/a", "a");
  fixture_write_file (fixture, "out", "a file, where the directory should be");
  fixture_start (fixture,
                 "- route: {id: copy, from: {uri: '" CONSUMER_URI "', steps: [{to: 'file:{{directory}}/out'}]}}");
  wait_until (fixture_get_statistics (fixture, "copy").failed > 0);
  assert_file_content (fixture, "in/a", "a");

  g_remove (output_path);
  wait_until (fixture_has_file (fixture, "in/.camel/a"));
  assert_file_content (fixture, "out/a", "a");
}

static void
test_consumer_pauses_at_max_in_flight (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new ("drover.main.max-in-flight=7", NULL);

  for (int i = 0; i < 50; i++)
    {
      g_autofree char *name = g_strdup_printf ("in/%d", i);

      fixture_write_file (fixture, name, "x");
    }

  fixture_start (fixture, "- route: {id: consumer, from: {uri: '" CONSUMER_URI "', steps: [{to: 'seda:next'}]}}\n"
                          "- from: {uri: 'seda:next', steps: [{process: await_latch}, {process: record}]}\n");
  wait_until (fixture_get_statistics (fixture, "consumer").completed == 7);
  fixture_perform (fixture, "route1", DROVER_ACTION_START);
  g_assert_cmpuint (fixture_get_statistics (fixture, "consumer").accepted, ==, 7);
  fixture_open_latch (fixture);
  wait_until (fixture_get_record_count (fixture) == 50);
}

/* Waits for the first poll, which is the only task of the routes' pool. */
static void
wait_for_first_poll (RouteFixture *fixture)
{
  g_autoptr (GPtrArray) pools =
      drover_executor_manager_list_pools (drover_context_get_executor_manager (fixture->context));
  DroverExecutorCounters counters;

  wait_until ((drover_executor_get_counters (pools->pdata[0], &counters), counters.completed > 0));
}

static void
test_filters_and_sorting (void)
{
  static const char *const cases[][2] = {
    { "includeExt=TXT,csv&excludeExt=.old.txt", "B.txt a.txt c.csv sub/d.txt sub/deep/e.txt" },
    { "antInclude=**/*.txt,c.???&antExclude=sub/deep/**,*.old.*", "B.txt a.txt c.csv sub/d.txt" },
    { "minDepth=2&maxDepth=2", "sub/d.txt" },
    { "maxDepth=1&sortBy=ignoreCase:file:name", "a.txt B.txt c.csv x.old.txt" },
    { "maxDepth=1&sortBy=reverse:file:length;file:name&maxMessagesPerPoll=3&eagerMaxMessagesPerPoll=false",
      "c.csv a.txt B.txt" },
    { "doneFileName=${file:name.noext}.csv&delete=true", "" },
    { "readLockMinAge=1h", "" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (RouteFixture) fixture = fixture_new ("camel.main.shutdown-running-task=CompleteAllTasks", NULL);
      g_autofree char *routes = g_strdup_printf (
          "- from: {uri: '" CONSUMER_URI
          "&recursive=true&repeatCount=1&%s', steps: [{setBody: {simple: '${file:name}'}}, {process: record}]}",
          cases[i][0]);

      fixture_write_file (fixture, "in/a.txt", "123");
      fixture_write_file (fixture, "in/B.txt", "1");
      fixture_write_file (fixture, "in/c.csv", "1234567890");
      fixture_write_file (fixture, "in/x.old.txt", "1");
      fixture_write_file (fixture, "in/sub/d.txt", "1");
      fixture_write_file (fixture, "in/sub/deep/e.txt", "1");
      fixture_start (fixture, routes);
      wait_for_first_poll (fixture);
      fixture_stop (fixture);
      fixture_assert_recorded (fixture, cases[i][1]);
    }
}

static void
test_done_files (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_write_file (fixture, "in/a.txt", "a");
  fixture_write_file (fixture, "in/no-done-file.txt", "x");
  fixture_write_file (fixture, "in/a.done", "");
  fixture_write_file (fixture, "all/1", "1");
  fixture_write_file (fixture, "all/2", "2");
  fixture_write_file (fixture, "all/go", "");
  fixture_start (
      fixture, "- from: {uri: '" CONSUMER_URI "&doneFileName=${file:name.noext}.done', steps: [{to: "
               "'file:{{directory}}/out?doneFileName=ready-${file:name}'}]}\n"
               "- from: {uri: 'file:{{directory}}/all?initialDelay=0&doneFileName=go', steps: [{process: record}]}\n");
  wait_until (!fixture_has_file (fixture, "in/a.done") && !fixture_has_file (fixture, "all/go"));
  fixture_stop (fixture);
  assert_file_content (fixture, "out/a.txt", "a");
  assert_file_content (fixture, "out/ready-a.txt", "");
  assert_file_content (fixture, "in/no-done-file.txt", "x");
  fixture_assert_recorded (fixture, "1 2");
}

static void
test_idempotent_key (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_write_file (fixture, "in/a", "1");
  fixture_start (fixture, "- route: {id: consumer, from: {uri: '" CONSUMER_URI
                          "&noop=true&idempotentKey=${file:name}-${file:size}', steps: [{process: record}]}}");
  wait_until (fixture_get_record_count (fixture) == 1);
  fixture_write_file (fixture, "in/b", "b");
  wait_until (fixture_get_record_count (fixture) == 2);
  fixture_write_file (fixture, "in/a", "22");
  wait_until (fixture_get_record_count (fixture) == 3);
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, "1 b 22");
}

static void
test_lock_files_share_a_directory (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  for (int i = 0; i < 300; i++)
    {
      g_autofree char *name = g_strdup_printf ("in/%d", i);

      fixture_write_file (fixture, name, "x");
    }

  fixture_write_file (fixture, "in/0.camelLock", "left by a process that was killed");
  fixture_start (fixture, "- from: {uri: '" CONSUMER_URI "&readLock=markerFile', steps: [{to: 'seda:next'}]}\n"
                          "- from: {uri: '" CONSUMER_URI "&readLock=fileLock', steps: [{to: 'seda:next'}]}\n"
                          "- from: {uri: 'seda:next', steps: [{process: await_latch}, {process: record}]}\n");
  wait_until (fixture_get_statistics (fixture, "route1").completed
                  + fixture_get_statistics (fixture, "route2").completed
              == 300);
  fixture_open_latch (fixture);
  wait_until (fixture_get_record_count (fixture) >= 300);
  fixture_stop (fixture);
  g_assert_cmpuint (fixture_get_record_count (fixture), ==, 300);
  g_assert_false (fixture_has_file (fixture, "in/0.camelLock"));
}

static void
test_charsets_and_attributes (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autofree char *output_path = fixture_build_path (fixture, "out/a");
  GStatBuf status;

  fixture_write_file (fixture, "in/sub/a", "caf\xe9");
  fixture_write_file (fixture, "out/a", "earlier");
  fixture_start (fixture,
                 "- from: {uri: '" CONSUMER_URI
                 "&recursive=true&charset=ISO-8859-1', steps: [{process: record}, {setHeader: "
                 "{name: CamelFileLastModified, constant: -4500}},\n"
                 "    {to: "
                 "'file:{{directory}}/"
                 "out?flatten=true&charset=CP850&appendChars=\\n&chmod=640&keepLastModified=true&fileExist=Move&"
                 "moveExisting=old'}]}\n");
  wait_until (!fixture_has_file (fixture, "in/sub/a"));
  fixture_assert_recorded (fixture, "caf\xc3\xa9");
  assert_file_content (fixture, "out/a", "caf\x82\n");
  assert_file_content (fixture, "out/old/a", "earlier");
  g_assert_true (g_stat (output_path, &status) == 0 && (status.st_mode & 0777) == 0640 && status.st_mtime == -5);
  g_assert_cmpint (status.st_mtim.tv_nsec, ==, 500000000);
}

static void
test_pre_move (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new ("camel.main.shutdown-timeout=1", NULL);

  /* An orphan, as a killed process would leave it. It sorts before "new", which blocks the consumer. */
  fixture_write_file (fixture, "in/working/leftover", "leftover");
  fixture_write_file (fixture, "in/new", "new");
  fixture_start (
      fixture,
      "- from: {uri: '" CONSUMER_URI "&preMove=working&delete=true', steps: [\n"
      "    {filter: {simple: \"${body} == 'new'\", steps: [{process: await_latch}]}}, {process: record}]}\n"
      "- from: {uri: 'file:{{directory}}/in?initialDelay=0&delay=1&preMove=working&sendEmptyMessageWhenIdle=true"
      "&include=none', steps: [{log: polled}]}\n");
  wait_for_entered (fixture, 1);
  wait_until (fixture_get_record_count (fixture) == 1);

  /* The second consumer must not recover a file that is in flight. */
  guint poll_count = count_log_lines ("polled");

  wait_until (count_log_lines ("polled") > poll_count + 1);
  g_assert_true (fixture_has_file (fixture, "in/working/new"));
  g_assert_false (fixture_has_file (fixture, "in/new"));

  fixture_stop_abandoning (fixture, 1);
  fixture_assert_recorded (fixture, "leftover");
  assert_file_content (fixture, "in/new", "new");
  g_assert_false (fixture_has_file (fixture, "in/working/new") || fixture_has_file (fixture, "in/working/leftover")
                  || fixture_has_file (fixture, "in/leftover"));
}

#define FAILING_EXPRESSION "${bodyAs(int)}"

static void
test_recurring_errors (void)
{
  static const char *const cases[][2] = {
    { "filterDirectory=" FAILING_EXPRESSION " == 1", "Skipping sub because filterDirectory failed" },
    { "filterFile=" FAILING_EXPRESSION " == 1", "Skipping sub/a because filterFile failed" },
    { "fileName=${date:header.none:yyyy}", "No file is consumed" },
    { "noop=true&idempotentKey=" FAILING_EXPRESSION, "Using the file name as the key of sub/a" },
    { "noop=true&idempotent=false&sortBy=" FAILING_EXPRESSION, "may be out of order" },
    { "readLock=markerFile", "Cannot create and lock" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (RouteFixture) fixture = fixture_new (NULL);
      g_autofree char *routes =
          g_strdup_printf ("- from: {uri: '" CONSUMER_URI
                           "&recursive=true&sendEmptyMessageWhenIdle=true&%s', steps: [{process: await_latch}]}",
                           cases[i][0]);

      fixture_write_file (fixture, "in/sub/a", "no number");
      fixture_write_file (fixture, "in/sub/a.camelLock/.placeholder", "");
      fixture_open_latch (fixture);
      fixture_start (fixture, routes);
      wait_for_entered (fixture, 20);
      wait_until (count_log_lines (cases[i][1]) > 0);
      fixture_stop (fixture);
      g_assert_cmpuint (count_log_lines (cases[i][1]), ==, 1);
    }
}

static void
test_greedy_waits_for_locked_files (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autofree char *path = fixture_build_path (fixture, "in/a.camelLock");

  fixture_write_file (fixture, "in/a", "a");
  fixture_write_file (fixture, "in/a.camelLock", "");

  int lock_fd = open (path, O_RDWR | O_CLOEXEC);

  g_assert_no_errno (flock (lock_fd, LOCK_EX));
  fixture_start (fixture,
                 "- from: {uri: '" CONSUMER_URI "&greedy=true&readLock=markerFile', steps: [{process: record}]}");
  wait_for_first_poll (fixture);
  close (lock_fd);
  wait_until (fixture_get_record_count (fixture) == 1);
}

static guint
count_files (RouteFixture *fixture, const char *directory)
{
  g_autofree char *path = fixture_build_path (fixture, directory);
  g_autoptr (GDir) entries = g_dir_open (path, 0, NULL);
  guint count = 0;

  while (entries != NULL && g_dir_read_name (entries) != NULL)
    count++;
  return count;
}

static void
write_numbered_files (RouteFixture *fixture, guint count)
{
  for (guint i = 0; i < count; i++)
    {
      g_autofree char *name = g_strdup_printf ("in/%u", i);

      fixture_write_file (fixture, name, name);
    }
}

static void
test_rewritten_file_is_not_read (void)
{
  static const char *const readers[] = { "convertBodyTo: String", "to: 'file:{{directory}}/out'",
                                         "split: {tokenize: ',', streaming: true, steps: [{process: record}]}" };

  for (gsize i = 0; i < G_N_ELEMENTS (readers); i++)
    {
      g_autoptr (RouteFixture) fixture = fixture_new (NULL);
      g_autofree char *path = fixture_build_path (fixture, "in/a");
      g_autofree char *routes = g_strdup_printf (
          "- from: {uri: '" CONSUMER_URI "&repeatCount=1', steps: [{process: await_latch}, {%s}, {process: record}]}",
          readers[i]);

      fixture_write_file (fixture, "in/a", "complete");
      fixture_start (fixture, routes);
      wait_for_entered (fixture, 1);
      g_assert_cmpint (truncate (path, 4), ==, 0);
      fixture_open_latch (fixture);
      fixture_stop (fixture);
      g_assert_cmpuint (count_log_lines ("it has changed since it was consumed"), ==, 1);
      g_assert_cmpuint (fixture_get_record_count (fixture), ==, 0);
      g_assert_false (fixture_has_file (fixture, "out/a"));
      assert_file_content (fixture, "in/a", "comp");
    }
}

static void
test_move_sees_route_values (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_write_file (fixture, "in/a", "north");
  fixture_write_file (fixture, "in/b", "../../escaped");
  fixture_write_file (fixture, "in/c", "bad");
  fixture_start (
      fixture,
      "- from: {uri: '" CONSUMER_URI "&move=done/${header.region}/${file:name}"
      "&moveFailed=failed/${exchangeProperty.reason}-${file:name}', steps: ["
      "{setHeader: {name: region, simple: '${bodyAs(String)}'}}, {setHeader: {name: CamelFileName, constant: other}}, "
      "{setProperty: {name: reason, constant: refused}}, {filter: {simple: \"${body} == 'bad'\", steps: [{process: "
      "fail}]}}]}");
  wait_until (fixture_has_file (fixture, "in/failed/refused-c"));
  fixture_stop (fixture);
  assert_file_content (fixture, "in/done/north/a", "north");
  assert_file_content (fixture, "in/done/b", "../../escaped");
  g_assert_cmpuint (count_log_lines ("lead out of the target directory"), ==, 1);
}

static void
test_move_keeps_archived_files (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  write_numbered_files (fixture, 20);
  fixture_start (fixture, "- from: {uri: '" CONSUMER_URI
                          "&move=done/same${header.none}.txt', steps: [{threads: {poolSize: 4}}, {process: record}]}");
  wait_until (fixture_get_record_count (fixture) == 20);
  fixture_stop (fixture);
  g_assert_cmpuint (count_files (fixture, "in/done"), ==, 20);
}

static void
test_shared_done_file_outlasts_batches (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  write_numbered_files (fixture, 7);
  fixture_write_file (fixture, "in/go", "");
  fixture_start (fixture,
                 "- from: {uri: '" CONSUMER_URI "&doneFileName=go&maxMessagesPerPoll=3', steps: [{process: record}]}");
  wait_until (!fixture_has_file (fixture, "in/go"));
  g_assert_cmpuint (fixture_get_record_count (fixture), ==, 7);
}

static void
test_locked_files_fill_an_aggregate (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  write_numbered_files (fixture, 150);
  fixture_start (fixture,
                 "- from: {uri: '" CONSUMER_URI "&readLock=markerFile&preMove=work&delete=true', steps: [{aggregate: {"
                 "correlationExpression: {constant: all}, completionSize: 150, aggregationStrategy: "
                 "'#class:org.apache.camel.processor.aggregate.UseLatestAggregationStrategy', steps: [{process: "
                 "await_latch}]}}]}");
  wait_for_entered (fixture, 1);

  g_autofree char *lock_path = fixture_build_path (fixture, "in/0.camelLock");
  int fd = open (lock_path, O_RDWR | O_CLOEXEC);

  g_assert_true (flock (fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK);
  fixture_open_latch (fixture);
  wait_until (count_files (fixture, "in") == 1 && flock (fd, LOCK_EX | LOCK_NB) == 0);
  close (fd);
}

static void
test_routes_share_a_directory (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_write_file (fixture, "in/a", "first");
  fixture_start (fixture, "- from: {uri: '" CONSUMER_URI "', steps: [{process: await_latch}, {process: record}]}\n"
                          "- route: {id: fast, autoStartup: false, from: {uri: '" CONSUMER_URI
                          "', steps: [{process: record}]}}");
  wait_for_entered (fixture, 1);
  fixture_write_file (fixture, "in/b", "second");
  fixture_perform (fixture, "fast", DROVER_ACTION_START);
  wait_until (!fixture_has_file (fixture, "in/b"));
  fixture_open_latch (fixture);
  wait_until (!fixture_has_file (fixture, "in/a"));
  fixture_assert_recorded (fixture, "second first");
}

static void
test_utf16_is_big_endian (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_write_file (fixture, "in/a", "\x4e\x2d");
  fixture_write_file (fixture, "in/b", "\xff\xfe\x2d\x4e");
  fixture_start (fixture,
                 "- from: {uri: '" CONSUMER_URI
                 "&charset=UTF-16', steps: [{process: record}, {to: 'file:{{directory}}/out?charset=UTF-16'}]}");
  wait_until (!fixture_has_file (fixture, "in/b"));
  fixture_assert_recorded (fixture, "\u4e2d \u4e2d");
  assert_file_content (fixture, "out/b", "\xfe\xff\x4e\x2d");
}

static void
test_output_is_reported_by_inotify (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  int fd = inotify_init1 (IN_NONBLOCK | IN_CLOEXEC);
  alignas (struct inotify_event) char buffer[sizeof (struct inotify_event) + NAME_MAX + 1];

  fixture_start (fixture, "- from: {uri: 'direct:a', steps: [{to: 'file:{{directory}}?fileName=new'}]}");
  g_assert_cmpint (inotify_add_watch (fd, fixture->directory, IN_MOVED_TO), >=, 0);
  fixture_send (fixture, "direct:a", "text");
  g_assert_cmpint (read (fd, buffer, sizeof buffer), >, 0);
  g_assert_cmpstr (buffer + offsetof (struct inotify_event, name), ==, "new");
  close (fd);
}

int
main (int argc, char **argv)
{
  fixture_test_init (&argc, &argv);
  g_test_add_func ("/file/is-moved-only-when-acknowledged", test_moved_when_acknowledged);
  g_test_add_func ("/file/failed-copy-keeps-its-source-and-blocks-no-other", test_failed_copy_keeps_source);
  g_test_add_func ("/file/is-not-consumed-while-being-written", test_open_writer);
  g_test_add_func ("/file/replaced-in-flight-is-consumed-again", test_replaced_in_flight);
  g_test_add_func ("/file/move-and-move-failed", test_move_options);
  g_test_add_func ("/file/noop-consumes-each-file-once", test_noop);
  g_test_add_func ("/file/writes-atomically-and-only-inside-its-directory", test_writing);
  g_test_add_func ("/file/unwritable-output-directory-keeps-the-source", test_unwritable_output_directory);
  g_test_add_func ("/file/consumer-pauses-at-max-in-flight", test_consumer_pauses_at_max_in_flight);
  g_test_add_func ("/file/filters-and-sorting", test_filters_and_sorting);
  g_test_add_func ("/file/done-files", test_done_files);
  g_test_add_func ("/file/idempotent-key", test_idempotent_key);
  g_test_add_func ("/file/lock-files-let-consumers-share-a-directory", test_lock_files_share_a_directory);
  g_test_add_func ("/file/charsets-and-attributes", test_charsets_and_attributes);
  g_test_add_func ("/file/pre-move-recovers-orphans", test_pre_move);
  g_test_add_func ("/file/recurring-error-is-logged-once", test_recurring_errors);
  g_test_add_func ("/file/greedy-waits-while-files-are-locked", test_greedy_waits_for_locked_files);
  g_test_add_func ("/file/rewritten-in-flight-is-not-read", test_rewritten_file_is_not_read);
  g_test_add_func ("/file/move-sees-the-values-of-the-route", test_move_sees_route_values);
  g_test_add_func ("/file/move-keeps-archived-files", test_move_keeps_archived_files);
  g_test_add_func ("/file/shared-done-file-outlasts-batches", test_shared_done_file_outlasts_batches);
  g_test_add_func ("/file/locked-files-fill-an-aggregate", test_locked_files_fill_an_aggregate);
  g_test_add_func ("/file/routes-share-a-directory", test_routes_share_a_directory);
  g_test_add_func ("/file/utf-16-is-big-endian", test_utf16_is_big_endian);
  g_test_add_func ("/file/output-is-reported-by-inotify", test_output_is_reported_by_inotify);
  return g_test_run ();
}
