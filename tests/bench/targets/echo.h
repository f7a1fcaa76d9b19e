/* The size and number of requests on each connection of the echo workload. */

#pragma once

constexpr int ECHO_MESSAGE_SIZE = 64;
constexpr int ECHO_REQUESTS = 30;
