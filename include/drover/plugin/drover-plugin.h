#pragma once

#include <drover/drover-macros.h>

G_BEGIN_DECLS

/**
 * DROVER_PLUGIN_ABI:
 *
 * The version of the binary interface between the library and its plugins. A plugin that was built with a different
 * version is not loaded.
 *
 * Since: 0.1
 */
#define DROVER_PLUGIN_ABI 3

/**
 * DroverPluginKind:
 * @DROVER_PLUGIN_KIND_POOL: a #DroverThreadPoolFactory
 * @DROVER_PLUGIN_KIND_STRATEGY: a #DroverShutdownStrategy
 * @DROVER_PLUGIN_KIND_FORMAT: a #DroverFormat, which parses a file format
 * @DROVER_PLUGIN_KIND_COMPONENT: a subclass of #DroverComponent or #DroverEndpoint, which implements a URI scheme
 * @DROVER_PLUGIN_KIND_LANGUAGE: a #DroverLanguage, which implements an expression language
 * @DROVER_PLUGIN_KIND_PROCESSOR: a #DroverProcessor, for the `process` and `bean` steps
 * @DROVER_PLUGIN_KIND_MANAGEMENT: a #DroverManagement, which exposes a running context to an operator
 * @DROVER_PLUGIN_KIND_STORE: a #DroverStore, which keeps messages across restarts. Since: 0.2
 * @DROVER_PLUGIN_KIND_INTERCEPTOR: a #DroverTaskInterceptor, which observes the tasks of a pool. Since: 0.2
 *
 * The type that a plugin provides. The plugin's file is named `drover-KIND-NAME.so`, with the kind in lower case.
 *
 * Since: 0.1
 */
typedef enum
{
  DROVER_PLUGIN_KIND_POOL,
  DROVER_PLUGIN_KIND_STRATEGY,
  DROVER_PLUGIN_KIND_FORMAT,
  DROVER_PLUGIN_KIND_COMPONENT,
  DROVER_PLUGIN_KIND_LANGUAGE,
  DROVER_PLUGIN_KIND_PROCESSOR,
  DROVER_PLUGIN_KIND_MANAGEMENT,
  DROVER_PLUGIN_KIND_STORE,
  DROVER_PLUGIN_KIND_INTERCEPTOR,
} DroverPluginKind;

#ifndef __GI_SCANNER__

/* An additional name that a plugin file provides; an element of DroverPluginDescriptor.others. */
typedef struct
{
  const char *name;
  const char *summary;
  GType (*get_type) (void);
  gpointer padding[4];
} DroverPluginName;

/* The structure that DROVER_DEFINE_PLUGIN exports. The loader checks `abi` before it reads any other field. */
typedef struct
{
  guint32 abi;
  guint32 version; /* the oldest release that can load it, as G_ENCODE_VERSION (major, minor) */
  DroverPluginKind kind;
  const char *name;
  const char *summary;
  GType (*get_type) (void);
  gboolean (*initialize) (GError **error);
  const DroverPluginName *others;
  GType type; /* used if `get_type` is NULL */
  gpointer padding[6];
} DroverPluginDescriptor;

/*
 * DROVER_DEFINE_PLUGIN (POOL, "priority", "Runs urgent tasks first", my_factory_get_type)
 *
 * Defines the descriptor that makes a shared object a plugin. An optional fifth argument is an initialization function,
 * `gboolean (*) (GError **)`. It is called before the first use of each name, and loading fails if it returns FALSE.
 *
 * With `.others = names`, an array that ends with a zeroed entry, one file provides several names of the same kind.
 * Install a symbolic link to the file for each of them, named `drover-KIND-NAME.so`. C++ cannot mix designated and
 * positional initializers, so there `names` is the sixth argument.
 *
 * To link the plugin into a program instead, compile it with -DDROVER_STATIC_PLUGIN=ID, where ID is a C identifier.
 */
/* clang-format off */
#define DROVER_DEFINE_PLUGIN(KIND, name, summary, ...)                                                                 \
  DROVER_PLUGIN_EXTERN DROVER_API const DroverPluginDescriptor DROVER_PLUGIN_SYMBOL;                                   \
  _Pragma ("GCC diagnostic push")                                                                                      \
  _Pragma ("GCC diagnostic ignored \"-Wmissing-field-initializers\"")                                                  \
  const DroverPluginDescriptor DROVER_PLUGIN_SYMBOL = {                                                                \
    DROVER_PLUGIN_ABI, DROVER_VERSION_MAX_ALLOWED, DROVER_PLUGIN_KIND_##KIND, name, summary, __VA_ARGS__               \
  };                                                                                                                   \
  _Pragma ("GCC diagnostic pop")
/* clang-format on */

/*
 * DROVER_DECLARE_PLUGIN (pool_platform);                 at file scope
 * DROVER_REGISTER_PLUGIN (pool_platform, &error)         calls drover_plugin_register ()
 *
 * For a plugin that is linked into the program. The ID of a built-in one is KIND_NAME, with underscores for hyphens.
 */
#define DROVER_DECLARE_PLUGIN(id) DROVER_PLUGIN_EXTERN const DroverPluginDescriptor drover_static_plugin_##id
#define DROVER_REGISTER_PLUGIN(id, error) drover_plugin_register (&drover_static_plugin_##id, error)

/* For a language that cannot expand DROVER_DEFINE_PLUGIN. Its plugin exports a function that returns this value, as
 * `const DroverPluginDescriptor *drover_plugin_describe (void)`. */
#define DROVER_PLUGIN_DESCRIPTOR_NEW(kind, name, summary, type)                                                        \
  drover_plugin_descriptor_new (DROVER_PLUGIN_ABI, DROVER_VERSION_MAX_ALLOWED, kind, name, summary, type)

#ifdef __cplusplus
#define DROVER_PLUGIN_EXTERN extern "C"
#else
#define DROVER_PLUGIN_EXTERN extern
#endif

#ifdef DROVER_STATIC_PLUGIN
#define DROVER_PLUGIN_SYMBOL G_PASTE (drover_static_plugin_, DROVER_STATIC_PLUGIN)
#else
#define DROVER_PLUGIN_SYMBOL drover_plugin_descriptor
#endif

DROVER_AVAILABLE_IN_0_2
DroverPluginDescriptor *drover_plugin_descriptor_new (guint32 abi, guint32 version, DroverPluginKind kind,
                                                      const char *name, const char *summary, GType type);
DROVER_AVAILABLE_IN_0_2
gboolean drover_plugin_register (const DroverPluginDescriptor *descriptor, GError **error);

#endif

#define DROVER_TYPE_PLUGIN (drover_plugin_get_type ())
DROVER_AVAILABLE_IN_0_1
G_DECLARE_FINAL_TYPE (DroverPlugin, drover_plugin, DROVER, PLUGIN, GObject)

DROVER_AVAILABLE_IN_0_1
const char *drover_plugin_get_summary (DroverPlugin *self);
DROVER_AVAILABLE_IN_0_1
GType drover_plugin_get_provided_type (DroverPlugin *self);
DROVER_AVAILABLE_IN_0_2
gboolean drover_plugin_register_type (DroverPluginKind kind, const char *name, const char *summary, GType type,
                                      GError **error);

G_END_DECLS
