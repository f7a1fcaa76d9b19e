/* A processor, for the step  process: {ref: template} */

#include <drover/drover.h>

G_DECLARE_FINAL_TYPE (TemplateProcessor, template_processor, TEMPLATE, PROCESSOR, DroverProcessor)

struct _TemplateProcessor
{
  DroverProcessor parent_instance;
};

G_DEFINE_FINAL_TYPE (TemplateProcessor, template_processor, DROVER_TYPE_PROCESSOR)

/* Called concurrently, also on virtual threads: wrap any blocking call in drover_run_blocking (). */
static gboolean
process (DroverProcessor *processor, DroverExchange *exchange, GError **error)
{
  gsize length;
  const guint8 *body = drover_value_read (drover_exchange_get_body (exchange), &length, error);

  if (body == NULL)
    return FALSE;

  g_autofree char *digest = g_compute_checksum_for_data (G_CHECKSUM_SHA256, body, length);

  drover_exchange_set_header (exchange, "sha256", drover_value_new_text (digest, -1));
  return TRUE;
}

static void
template_processor_class_init (TemplateProcessorClass *klass)
{
  DROVER_PROCESSOR_CLASS (klass)->process = process;
}

static void
template_processor_init (TemplateProcessor *self)
{
}

DROVER_DEFINE_PLUGIN (PROCESSOR, "template", "Puts the body's SHA-256 in a header", template_processor_get_type)
