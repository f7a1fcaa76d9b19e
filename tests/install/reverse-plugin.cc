/* A component in C++, which reverses the body. */

#include <drover/drover.h>

#include <string>

namespace
{
struct ReverseComponent
{
  DroverComponent parent_instance;
};

struct ReverseComponentClass
{
  DroverComponentClass parent_class;
};

G_DEFINE_FINAL_TYPE (ReverseComponent, reverse_component, DROVER_TYPE_COMPONENT)

void
reverse_component_class_init (ReverseComponentClass *klass)
{
  klass->parent_class.send = [] (DroverComponent *, DroverExchange *exchange, GCancellable *, GError **) -> gboolean {
    std::string body = drover_value_get_text (drover_exchange_get_body (exchange));

    drover_exchange_take_body (exchange,
                               drover_value_new_text (std::string (body.rbegin (), body.rend ()).c_str (), -1));
    return TRUE;
  };
}

void
reverse_component_init (ReverseComponent *)
{
}
}

DROVER_DEFINE_PLUGIN (COMPONENT, "reverse", "Reverses the body", reverse_component_get_type)
