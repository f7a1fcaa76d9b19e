/* Aggregation strategies: Camel's built-in ones, and those that an application registers. */

#include "aggregation-strategy-private.h"

#include "aggregation-subclass-private.h"
#include "config/option-private.h"
#include "message/exchange-private.h"
#include "message/value-message-private.h"

#include <string.h>

typedef enum
{
  USE_LATEST,
  USE_ORIGINAL,
  GROUPED_BODY,
  GROUPED_EXCHANGE,
  GROUPED_MESSAGE,
  STRING,
  REGISTERED,
} StrategyKind;

static const char *const builtin_names[REGISTERED] = {
  "UseLatestAggregationStrategy",       "UseOriginalAggregationStrategy",    "GroupedBodyAggregationStrategy",
  "GroupedExchangeAggregationStrategy", "GroupedMessageAggregationStrategy", "StringAggregationStrategy",
};

/**
 * DroverAggregationStrategy:
 *
 * Merges messages, with a function or with the `aggregate` method of a subclass. Routes can use it as an
 * `aggregationStrategy`, by the name that is given to drover_context_register().
 *
 * Since: 0.1
 */
typedef struct
{
  StrategyKind kind;
  char *delimiter;
  DroverAggregateFunc func;
  gpointer data;
  GDestroyNotify destroy;
} DroverAggregationStrategyPrivate;

G_DEFINE_TYPE_WITH_PRIVATE (DroverAggregationStrategy, drover_aggregation_strategy, G_TYPE_OBJECT)

#define PRIVATE(self) ((DroverAggregationStrategyPrivate *) drover_aggregation_strategy_get_instance_private (self))

static void
drover_aggregation_strategy_finalize (GObject *object)
{
  DroverAggregationStrategy *self = DROVER_AGGREGATION_STRATEGY (object);

  if (PRIVATE (self)->destroy != NULL)
    PRIVATE (self)->destroy (PRIVATE (self)->data);
  g_free (PRIVATE (self)->delimiter);

  G_OBJECT_CLASS (drover_aggregation_strategy_parent_class)->finalize (object);
}

static void
drover_aggregation_strategy_class_init (DroverAggregationStrategyClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = drover_aggregation_strategy_finalize;
}

static void
drover_aggregation_strategy_init (DroverAggregationStrategy *self)
{
  *PRIVATE (self) = (DroverAggregationStrategyPrivate){ REGISTERED, .func = drover_aggregate_with_subclass, self };
}

/**
 * drover_aggregation_strategy_new: (skip)
 * @func: (scope notified) (closure data) (destroy destroy): merges two messages
 * @data: data for @func
 * @destroy: (nullable): frees @data once no route can call @func
 *
 * Creates a strategy that calls @func. Any thread may call this; #DroverAggregateFunc describes where @func runs.
 *
 * Returns: (transfer full): a new strategy
 *
 * Since: 0.1
 */
DroverAggregationStrategy *
drover_aggregation_strategy_new (DroverAggregateFunc func, gpointer data, GDestroyNotify destroy)
{
  g_return_val_if_fail (func != NULL, NULL);

  DroverAggregationStrategy *self = g_object_new (DROVER_TYPE_AGGREGATION_STRATEGY, NULL);

  PRIVATE (self)->func = func;
  PRIVATE (self)->data = data;
  PRIVATE (self)->destroy = destroy;
  return self;
}

static DroverAggregationStrategy *
create_builtin (const char *name)
{
  const char *short_name = g_str_has_prefix (name, "class:org.apache.camel.") ? strrchr (name, '.') + 1 : name;

  for (StrategyKind kind = 0; kind < REGISTERED; kind++)
    if (g_str_equal (short_name, builtin_names[kind]))
      {
        DroverAggregationStrategy *self = g_object_new (DROVER_TYPE_AGGREGATION_STRATEGY, NULL);

        PRIVATE (self)->kind = kind;
        return self;
      }

  return NULL;
}

static gboolean
set_properties (DroverAggregationStrategy *self, DroverNode *properties, GError **errors)
{
  static const DroverOption options[] = {
    DROVER_OPTION ("delimiter", TEXT, DroverAggregationStrategyPrivate, delimiter), { NULL }
  };

  return properties == NULL
         || drover_options_read (
             (DroverOptionGroup[]){ { &options[PRIVATE (self)->kind != STRING], PRIVATE (self) }, { NULL } },
             builtin_names[PRIVATE (self)->kind], properties, errors);
}

/*
 * Sets *@strategy, unless it is already set. @reference is a registered name, a built-in class, or a map with such a
 * `type` and its `properties`. If @reference is NULL, the built-in strategy @default_name is used.
 */
gboolean
drover_aggregation_strategy_resolve (DroverEngine *engine, DroverNode *reference, const char *default_name,
                                     DroverAggregationStrategy **strategy, GError **errors)
{
  if (*strategy == NULL && reference == NULL)
    *strategy = create_builtin (default_name);
  if (*strategy != NULL)
    return TRUE;

  DroverNode *type = drover_node_lookup (reference, "type");
  const char *name = drover_reference_get_name (type != NULL ? type : reference);

  if ((*strategy =
           drover_registry_dup_object (drover_engine_get_registry (engine), name, DROVER_TYPE_AGGREGATION_STRATEGY))
      != NULL)
    return TRUE;
  if ((*strategy = create_builtin (name)) != NULL)
    return set_properties (*strategy, drover_node_lookup (reference, "properties"), errors);
  if (g_str_has_prefix (name, "class:"))
    return drover_node_fail (reference, errors,
                             "aggregationStrategy %s is a Java class; create the strategy with "
                             "drover_aggregation_strategy_new (), and register it with drover_context_register ()",
                             name + strlen ("class:"));

  g_autoptr (GPtrArray) known_names =
      drover_registry_list_names (drover_engine_get_registry (engine), DROVER_TYPE_AGGREGATION_STRATEGY);

  for (StrategyKind kind = 0; kind < REGISTERED; kind++)
    g_ptr_array_add (known_names, g_strdup (builtin_names[kind]));
  return drover_node_fail_unknown (reference, errors, "aggregation strategy", name, known_names);
}

gboolean
drover_aggregation_strategy_keeps_original (DroverAggregationStrategy *self)
{
  return PRIVATE (self)->kind == USE_ORIGINAL;
}

/* A built-in strategy has no side effects, and its result for one message is that message. */
gboolean
drover_aggregation_strategy_is_builtin (DroverAggregationStrategy *self)
{
  return PRIVATE (self)->kind != REGISTERED;
}

static void
collect_item (DroverAggregation *self, StrategyKind kind, DroverExchange *new_exchange)
{
  if (self->items == NULL)
    self->items = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_value_unref);

  if (kind == GROUPED_EXCHANGE || kind == GROUPED_MESSAGE)
    g_ptr_array_add (self->items, drover_value_new_message (drover_exchange_copy (new_exchange)));
  else if (new_exchange->message.body != NULL)
    g_ptr_array_add (self->items, drover_value_ref (new_exchange->message.body));
}

/* UseLatestAggregationStrategy. An earlier error propagates to @new_exchange, and an earlier handled failure stays the
 * result. */
static DroverExchange *
select_latest (DroverExchange *old_exchange, DroverExchange *new_exchange)
{
  if (old_exchange == NULL)
    return new_exchange;

  drover_exchange_adopt_failure (new_exchange, old_exchange);
  return new_exchange->outcome.error == NULL && old_exchange->outcome.halt == DROVER_HALT_HANDLED ? old_exchange
                                                                                                  : new_exchange;
}

/* Merges @new_exchange into @self. @new_exchange must have ended, and the strategy may modify it. */
void
drover_aggregation_add (DroverAggregation *self, DroverAggregationStrategy *strategy, DroverExchange *new_exchange)
{
  g_autoptr (DroverExchange) old_exchange = self->result;

  if (PRIVATE (strategy)->kind == REGISTERED)
    self->result = PRIVATE (strategy)->func (old_exchange, new_exchange, PRIVATE (strategy)->data);
  else if (PRIVATE (strategy)->kind == USE_LATEST)
    self->result = drover_exchange_ref (select_latest (old_exchange, new_exchange));
  else
    self->result = old_exchange != NULL ? g_steal_pointer (&old_exchange) : drover_exchange_ref (new_exchange);

  if (PRIVATE (strategy)->kind != REGISTERED && PRIVATE (strategy)->kind >= GROUPED_BODY)
    collect_item (self, PRIVATE (strategy)->kind, new_exchange);

  if (self->result == NULL)
    {
      self->result = drover_exchange_copy (new_exchange);
      drover_exchange_fail (self->result, "the aggregation strategy returned NULL instead of an exchange");
    }
}

static DroverValue *
join_items (GPtrArray *items, const char *delimiter, GError **error)
{
  g_autoptr (GString) text = g_string_new (NULL);

  for (guint i = 0; i < items->len; i++)
    {
      gsize length;
      const char *item_text = drover_value_read_text (items->pdata[i], &length, error);

      if (item_text == NULL)
        return NULL;
      if (delimiter != NULL && text->len > 0)
        g_string_append (text, delimiter);
      g_string_append_len (text, item_text, length);
    }

  return drover_value_new_text (text->str, text->len);
}

/* Returns a list of @items whose text form is the same as Camel's. */
static DroverValue *
create_grouped_list (GPtrArray *items)
{
  g_autofree char *text = g_strdup_printf ("List<Exchange>(%u elements)", items->len);
  DroverValue *list = drover_value_new_text (text, -1);

  list->type = DROVER_VALUE_TYPE_LIST;
  list->items = g_ptr_array_ref (items);
  return list;
}

/* Returns the result, or NULL if nothing was added, and leaves @self empty. */
DroverExchange *
drover_aggregation_finish (DroverAggregation *self, DroverAggregationStrategy *strategy)
{
  g_autoptr (GPtrArray) items = g_steal_pointer (&self->items);
  DroverExchange *result = g_steal_pointer (&self->result);
  GError *error = NULL;

  if (items != NULL)
    drover_exchange_set_body (result, PRIVATE (strategy)->kind == STRING
                                          ? join_items (items, PRIVATE (strategy)->delimiter, &error)
                                          : create_grouped_list (items));
  if (error != NULL)
    drover_exchange_take_error (result, error);
  return result;
}

void
drover_aggregation_clear (DroverAggregation *self)
{
  g_clear_pointer (&self->result, drover_exchange_unref);
  g_clear_pointer (&self->items, g_ptr_array_unref);
}
