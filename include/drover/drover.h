#pragma once

#include <drover/drover-enums.h>
#include <drover/drover-error.h>
#include <drover/drover-format.h>
#include <drover/drover-log.h>
#include <drover/drover-macros.h>
#include <drover/drover-node.h>
#include <drover/drover-option.h>
#include <drover/drover-plugin-loader.h>
#include <drover/drover-plugin.h>
#include <drover/drover-uri.h>
#include <drover/drover-version.h>
