/* Tests the setters of an exchange that take ownership of their value. */

#include "test-support.h"

typedef struct
{
  const char *name;
  void (*take) (DroverExchange *exchange, const char *name, DroverValue *value);
  DroverValue *(*dup) (DroverExchange *exchange, const char *name);
} Accessors;

static void
take_body (DroverExchange *exchange, const char *name, DroverValue *value)
{
  drover_exchange_take_body (exchange, value);
}

static DroverValue *
dup_body (DroverExchange *exchange, const char *name)
{
  return drover_exchange_dup_body (exchange);
}

static const Accessors all_accessors[] = {
  { "body", take_body, dup_body },
  { "header", drover_exchange_take_header, drover_exchange_dup_header },
  { "property", drover_exchange_take_property, drover_exchange_dup_property },
  { "variable", drover_exchange_take_variable, drover_exchange_dup_variable },
};

/* LeakSanitizer finds a setter that adds a reference, and AddressSanitizer one that drops it. */
static void
test_takes_ownership (gconstpointer data)
{
  const Accessors *accessors = data;
  DroverExchange *exchange = drover_exchange_new ();

  for (int round = 0; round < 2; round++)
    {
      DroverValue *value = drover_value_new_text (round == 0 ? "first" : "second", -1);

      accessors->take (exchange, "name", value);
      for (gsize i = 0; i < G_N_ELEMENTS (all_accessors); i++)
        {
          g_autoptr (DroverValue) actual = all_accessors[i].dup (exchange, "name");

          g_assert_true ((actual == value) == (&all_accessors[i] == accessors));
        }
    }

  accessors->take (exchange, "name", NULL);
  g_assert_null (accessors->dup (exchange, "name"));
  drover_exchange_unref (exchange);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  for (gsize i = 0; i < G_N_ELEMENTS (all_accessors); i++)
    {
      g_autofree char *path = g_strconcat ("/take-setters/", all_accessors[i].name, NULL);

      g_test_add_data_func (path, &all_accessors[i], test_takes_ownership);
    }
  return g_test_run ();
}
