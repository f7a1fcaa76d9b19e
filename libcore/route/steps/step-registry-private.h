/* The step classes that this directory defines. Other directories reach them only through drover_step_classes. */

#pragma once

#include "route/compiler/step-private.h"

extern const DroverStepClass drover_aggregate_step;
extern const DroverStepClass drover_bean_step;
extern const DroverStepClass drover_choice_step;
extern const DroverStepClass drover_convert_body_to_step;
extern const DroverStepClass drover_convert_header_to_step;
extern const DroverStepClass drover_convert_variable_to_step;
extern const DroverStepClass drover_delay_step;
extern const DroverStepClass drover_do_try_step;
extern const DroverStepClass drover_enrich_step;
extern const DroverStepClass drover_filter_step;
extern const DroverStepClass drover_load_balance_step;
extern const DroverStepClass drover_log_step;
extern const DroverStepClass drover_loop_step;
extern const DroverStepClass drover_multicast_step;
extern const DroverStepClass drover_on_completion_step;
extern const DroverStepClass drover_pipeline_step;
extern const DroverStepClass drover_poll_enrich_step;
extern const DroverStepClass drover_poll_step;
extern const DroverStepClass drover_process_step;
extern const DroverStepClass drover_recipient_list_step;
extern const DroverStepClass drover_remove_header_step;
extern const DroverStepClass drover_remove_headers_step;
extern const DroverStepClass drover_remove_properties_step;
extern const DroverStepClass drover_remove_property_step;
extern const DroverStepClass drover_remove_variable_step;
extern const DroverStepClass drover_routing_slip_step;
extern const DroverStepClass drover_set_body_step;
extern const DroverStepClass drover_set_exchange_pattern_step;
extern const DroverStepClass drover_set_header_step;
extern const DroverStepClass drover_set_headers_step;
extern const DroverStepClass drover_set_property_step;
extern const DroverStepClass drover_set_variable_step;
extern const DroverStepClass drover_set_variables_step;
extern const DroverStepClass drover_split_step;
extern const DroverStepClass drover_step_step;
extern const DroverStepClass drover_stop_step;
extern const DroverStepClass drover_threads_step;
extern const DroverStepClass drover_throttle_step;
extern const DroverStepClass drover_throw_exception_step;
extern const DroverStepClass drover_to_dynamic_step;
extern const DroverStepClass drover_transform_step;
extern const DroverStepClass drover_validate_step;
extern const DroverStepClass drover_wire_tap_step;
